package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// A Bucket holds objects on any cloud.
type Bucket interface {
	// URL is such as s3://NAME.
	URL() string
	List(ctx context.Context, prefix string) ([]string, error)
	// Read fails with fs.ErrNotExist or fs.ErrPermission where those apply.
	Read(ctx context.Context, key string) ([]byte, error)
	Delete(ctx context.Context, keys ...string) error
}

const (
	// SpecFile is the name of the cluster's spec in its folder.
	SpecFile = "config"
	// maxNamedObjects bounds the objects that a report names for one store or bucket.
	maxNamedObjects = 200
)

// A StoreReader looks for one cluster's files.
type StoreReader struct {
	Cluster string
	// HeldBy is that of sweep.Target.
	HeldBy string
	// LockPrefix goes before the cluster's name in the key of its lock.
	LockPrefix string
	// Tags are added to those of the spec and the lock.
	Tags map[string]string
	// Check says why a spec with the cluster's name is not this cluster's, or returns "".
	Check func(kops.Cluster) string
}

// IsKopsFile reports whether a path beneath a cluster's folder is one that `kops delete cluster` removes.
func IsKopsFile(cluster, path string) bool {
	// kops' scenario scripts keep the two discovery documents one or two folders further down.
	document := strings.TrimPrefix(strings.TrimPrefix(path, "discovery/"+cluster+"/"), "discovery/")
	if folder, _, nested := strings.Cut(path, "/"); nested {
		return document == "openid/v1/jwks" || document == ".well-known/openid-configuration" ||
			slices.Contains([]string{"addons", "backups", "clusteraddons", "igconfig", "instancegroup", "manifests", "pki", "secrets"}, folder)
	}
	return slices.Contains([]string{SpecFile, "cluster.spec", "cluster-completed.spec", "kops-version.txt"}, path)
}

// Entries returns one resource for all of kops' files in a store, and one for the lock. Each other file in the
// cluster's folder is returned as unrelated, and is not deleted. prefix is "" or ends with a slash.
func (r StoreReader) Entries(ctx context.Context, bucket Bucket, prefix string) ([]Resource, error) {
	found, err := r.folder(ctx, bucket, prefix+r.Cluster+"/")
	if err == nil {
		var lock []Resource
		lock, err = r.lock(ctx, bucket, prefix+r.LockPrefix+r.Cluster+owner.LockSuffix, HasSpec(found))
		found = append(found, lock...)
	}
	for i := range found {
		found[i].Store = strings.TrimSuffix(bucket.URL()+"/"+prefix, "/")
	}
	return found, err
}

func (r StoreReader) lock(ctx context.Context, bucket Bucket, key string, hasSpec bool) ([]Resource, error) {
	data, err := bucket.Read(ctx, key)
	id, lock := bucket.URL()+"/"+key, owner.ParseLock(data)
	switch {
	// Credentials that are restricted to the cluster's folder get this answer whether or not there is a lock.
	case errors.Is(err, fs.ErrPermission) && hasSpec:
		return []Resource{{ID: id, Unread: true, Unrelated: true, Problem: "it may not be read"}}, nil
	case errors.Is(err, fs.ErrPermission), errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case lock.Run != "" && lock.Run == r.HeldBy:
		return nil, nil // The caller goes on using this lock.
	}
	found := Resource{ID: id, Lock: &lock, Tags: lock.Evidence().Tags}
	found.Delete = func(ctx context.Context) error { return bucket.Delete(ctx, key) }
	if found.Tags != nil {
		maps.Copy(found.Tags, r.Tags)
	}
	return []Resource{found}, nil
}

func (r StoreReader) folder(ctx context.Context, bucket Bucket, folder string) ([]Resource, error) {
	keys, err := bucket.List(ctx, folder)
	var found []Resource
	var files []string
	for _, key := range keys {
		if path := strings.TrimPrefix(key, folder); IsKopsFile(r.Cluster, path) {
			files = append(files, key)
		} else if path != "" && len(found) < maxNamedObjects {
			found = append(found, Resource{ID: bucket.URL() + "/" + key, Unrelated: true, Problem: "kops writes no such file"})
		}
	}
	if len(files) == 0 || err != nil {
		return found, err
	}
	specKey := folder + SpecFile
	entry := Resource{ID: bucket.URL() + "/" + folder, HasSpec: slices.Contains(files, specKey)}
	// The spec is deleted last, since it shows who owns the folder. Old object versions are left to the
	// bucket's owner.
	entry.Delete = func(ctx context.Context) error {
		err := bucket.Delete(ctx, slices.DeleteFunc(slices.Clone(files), func(key string) bool { return key == specKey })...)
		if err != nil || !entry.HasSpec {
			return err
		}
		return bucket.Delete(ctx, specKey)
	}
	if !entry.HasSpec {
		return append(found, entry), nil
	}
	spec, err := ReadSpec(ctx, bucket, specKey)
	if errors.Is(err, fs.ErrNotExist) { // kops has just deleted it.
		entry.HasSpec = false
		return append(found, entry), nil
	}
	entry.Tags = map[string]string{}
	entry.Created = spec.Metadata.CreationTimestamp
	entry.Project = spec.Spec.Project
	entry.Kubernetes = spec.Spec.KubernetesVersion
	maps.Copy(entry.Tags, spec.Spec.CloudLabels)
	maps.Copy(entry.Tags, r.Tags)
	entry.Problem = r.Check(spec)
	if entry.Problem == "" {
		entry.Region, entry.DNS = spec.Region(), dnsOf(spec)
	}
	return append(found, entry), err
}

// DescribeBucket adds to the resource of a run's own bucket what its objects show.
func (r StoreReader) DescribeBucket(ctx context.Context, bucket Bucket, into *Resource) error {
	keys, err := bucket.List(ctx, "")
	keys = slices.DeleteFunc(keys, func(key string) bool { return key == r.Cluster+owner.LockSuffix })
	into.Objects = keys[:min(len(keys), maxNamedObjects)]
	for _, key := range keys {
		switch folder, isSpec := strings.CutSuffix(key, "/"+SpecFile); {
		case folder == r.Cluster && isSpec:
			into.HasSpec = true
		case isSpec && !strings.HasPrefix(key, r.Cluster+"/"):
			into.Problem = "it holds the state of another cluster, in " + folder + "/"
		}
	}
	if !into.HasSpec {
		return err
	}
	spec, err := ReadSpec(ctx, bucket, r.Cluster+"/"+SpecFile)
	if errors.Is(err, fs.ErrNotExist) { // kops has just deleted it.
		into.HasSpec, err = false, nil
	} else if spec.Metadata.Name == r.Cluster {
		// After a second try the bucket may be in another region, and a search must go on to the cluster's.
		into.DNS = dnsOf(spec)
		into.Kubernetes = spec.Spec.KubernetesVersion
		into.Region = cmp.Or(spec.Region(), into.Region)
	}
	return err
}

// ReadSpec returns a zero spec for an object that does not parse.
func ReadSpec(ctx context.Context, bucket Bucket, key string) (kops.Cluster, error) {
	var spec kops.Cluster
	data, err := bucket.Read(ctx, key)
	if err != nil {
		return spec, fmt.Errorf("reading %s/%s: %w", bucket.URL(), key, err)
	}
	_ = yaml.Unmarshal(data, &spec)
	return spec, nil
}

func dnsOf(spec kops.Cluster) DNS {
	if strings.EqualFold(spec.Spec.Topology.DNS.Type, "none") {
		return DNSNone
	}
	return DNSPublished
}
