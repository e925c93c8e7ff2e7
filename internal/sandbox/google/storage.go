package google

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/storage/v1"
)

// A bucket holds what fake-gcs-server does not keep. That server has the objects.
type bucket struct {
	storage.Bucket
	project string
	policy  *policy
}

func (s *Server) routeStorage() {
	const host, buckets = "storage.googleapis.com", "storage.googleapis.com/storage/v1/b"
	route := func(pattern, method string, do func(*bucket, request) (any, error)) {
		s.handle(pattern, "storage", method, func(r request) (any, error) {
			if b := s.buckets[r.PathValue("bucket")]; b != nil {
				return do(b, r)
			}
			return nil, &apiError{http.StatusNotFound, "notFound", "The specified bucket does not exist."}
		})
	}
	s.handle("GET "+buckets, "storage", "buckets.list", s.listBuckets)
	s.handle("POST "+buckets, "storage", "buckets.insert", s.insertBucket)
	route("GET "+buckets+"/{bucket}", "buckets.get", func(b *bucket, _ request) (any, error) { return &b.Bucket, nil })
	route("PATCH "+buckets+"/{bucket}", "buckets.update", patchBucket)
	route("DELETE "+buckets+"/{bucket}", "buckets.delete", s.deleteBucket)
	route("GET "+buckets+"/{bucket}/iam", "buckets.getIamPolicy", func(b *bucket, _ request) (any, error) { return b.policy, nil })
	route("PUT "+buckets+"/{bucket}/iam", "buckets.setIamPolicy", func(b *bucket, r request) (any, error) {
		var next policy
		if err := r.decode(&next); err != nil {
			return nil, err
		}
		return b.policy.replace(next, &apiError{http.StatusPreconditionFailed, "conditionNotMet", "The policy has changed."})
	})
	route("GET "+buckets+"/{bucket}/iam/testPermissions", "buckets.testIamPermissions", func(_ *bucket, r request) (any, error) {
		return &storage.TestIamPermissionsResponse{Permissions: r.URL.Query()["permissions"]}, nil
	})
	objects := httputil.NewSingleHostReverseProxy(s.config.Objects)
	objects.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) { writeError(w, err) }
	for pattern, method := range map[string]string{
		"GET " + buckets + "/{bucket}/o": "objects.list", "GET " + buckets + "/{bucket}/o/{object...}": "objects.get",
		"DELETE " + buckets + "/{bucket}/o/{object...}": "objects.delete", host + "/upload/storage/v1/b/{bucket}/o": "objects.insert",
	} {
		route(pattern, method, func(*bucket, request) (any, error) { return objects, nil })
	}
	s.mux.HandleFunc(host+"/", s.download)
}

// download answers an object's public URL.
func (s *Server) download(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/storage/v1/") {
		writeError(w, s.unsupported(r.Method+" "+r.Host+r.URL.Path))
		return
	}
	name, object, _ := strings.Cut(r.URL.Path[1:], "/")
	data, err := s.ReadFile(r.Context(), "", "gs://"+name+"/"+object)
	s.mu.Lock()
	b := s.buckets[name]
	s.mu.Unlock()
	switch {
	case err == nil:
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(string(data)))
	case b == nil || name == StagingBucket:
		s.config.Downloads.ServeHTTP(w, r)
	default:
		http.NotFound(w, r)
	}
}

// StagingBucket is where kOps' jobs stage and publish builds. The release server answers for the objects that it lacks.
const StagingBucket = "k8s-staging-kops"

// askObjects calls fake-gcs-server.
func (s *Server) askObjects(ctx context.Context, method, path, body string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, s.config.Objects.String()+"/storage/v1/b"+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("fake-gcs-server answers %s %s with %s", method, path, response.Status)
	}
	return io.ReadAll(response.Body)
}

// ReadFile implements emulated.Cloud.
func (s *Server) ReadFile(ctx context.Context, _, address string) ([]byte, error) {
	name, object, _ := strings.Cut(strings.TrimPrefix(address, "gs://"), "/")
	return s.askObjects(ctx, http.MethodGet, "/"+name+"/o/"+url.PathEscape(object)+"?alt=media", "")
}

func (s *Server) objectNames(ctx context.Context, name string) (names []string, err error) {
	data, err := s.askObjects(ctx, http.MethodGet, "/"+name+"/o?maxResults=100000", "")
	var list storage.Objects
	if err == nil {
		err = json.Unmarshal(data, &list)
	}
	for _, object := range list.Items {
		names = append(names, object.Name)
	}
	return names, err
}

// CreateBucket adds a bucket to Project.
func (s *Server) CreateBucket(ctx context.Context, name string) error {
	return s.AddBucket(ctx, Project, name, nil)
}

// AddBucket adds a bucket with labels to a project.
func (s *Server) AddBucket(ctx context.Context, project, name string, labels map[string]string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.addBucket(ctx, project, storage.Bucket{Name: name, Location: "US", Labels: labels})
}

// Lifecycle returns the lifecycle rules of a bucket, or nil. The emulator does not carry them out.
func (s *Server) Lifecycle(name string) *storage.BucketLifecycle {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.buckets[name] == nil {
		return nil
	}
	return s.buckets[name].Lifecycle
}

func (s *Server) addBucket(ctx context.Context, project string, fields storage.Bucket) error {
	if s.buckets[fields.Name] != nil {
		return &apiError{http.StatusConflict, "conflict", "The requested bucket name is not available."}
	}
	// If the client goes away now, the two servers must still agree.
	if _, err := s.askObjects(context.WithoutCancel(ctx), http.MethodPost, "", fmt.Sprintf(`{"name": %q}`, fields.Name)); err != nil {
		return err
	}
	fields.Location, fields.TimeCreated = strings.ToUpper(fields.Location), s.config.Now().Format(time.RFC3339Nano)
	fields.IamConfiguration = &storage.BucketIamConfiguration{
		BucketPolicyOnly:         &storage.BucketIamConfigurationBucketPolicyOnly{Enabled: true},
		UniformBucketLevelAccess: &storage.BucketIamConfigurationUniformBucketLevelAccess{Enabled: true},
	}
	s.buckets[fields.Name] = &bucket{fields, project, newPolicy()}
	return nil
}

func (s *Server) insertBucket(r request) (any, error) {
	var fields storage.Bucket
	if err := r.decode(&fields); err != nil {
		return nil, err
	}
	if fields.Location == "" { // Some of Kubernetes' projects have such a policy.
		return nil, &apiError{http.StatusPreconditionFailed, "conditionNotMet", "'us' violates constraint 'constraints/gcp.resourceLocations'"}
	}
	if access := fields.IamConfiguration; access == nil || access.UniformBucketLevelAccess == nil || !access.UniformBucketLevelAccess.Enabled {
		return nil, &apiError{http.StatusPreconditionFailed, "conditionNotMet", "Request violates constraint 'constraints/storage.uniformBucketLevelAccess'"}
	}
	if err := checkLabels(fields.Labels); err != nil {
		return nil, err
	}
	return &fields, s.addBucket(r.Context(), r.project, fields)
}

// patchBucket changes only labels. As in Cloud Storage, those that the request omits stay.
func patchBucket(b *bucket, r request) (any, error) {
	var fields storage.Bucket
	if err := r.decode(&fields); err != nil {
		return nil, err
	}
	if err := checkLabels(fields.Labels); err != nil {
		return nil, err
	}
	labels := map[string]string{}
	maps.Copy(labels, b.Labels)
	maps.Copy(labels, fields.Labels)
	b.Labels = labels
	return &b.Bucket, nil
}

func (s *Server) listBuckets(r request) (any, error) {
	var all []*storage.Bucket
	for _, name := range slices.Sorted(maps.Keys(s.buckets)) {
		if b := s.buckets[name]; b.project == r.project && strings.HasPrefix(name, r.URL.Query().Get("prefix")) {
			all = append(all, &b.Bucket)
		}
	}
	items, next := page(s, r, all, func(b *storage.Bucket) string { return b.Name })
	return &storage.Buckets{Items: items, NextPageToken: next}, nil
}

func (s *Server) deleteBucket(b *bucket, r request) (any, error) {
	ctx := context.WithoutCancel(r.Context())
	if names, err := s.objectNames(ctx, b.Name); err != nil || len(names) > 0 {
		return nil, &apiError{http.StatusConflict, "conflict", "The bucket you tried to delete is not empty."}
	}
	_, err := s.askObjects(ctx, http.MethodDelete, "/"+b.Name, "")
	delete(s.buckets, b.Name)
	return struct{}{}, err
}
