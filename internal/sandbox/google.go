package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/google"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/machines"
)

// The addresses of fake-gcs-server and Boskos in the sandbox's network. Commands reach them by their usual names too.
const (
	ObjectsURL = "http://127.0.0.1:4443"
	BoskosURL  = "http://127.0.0.1:8080"
)

// GoogleConfig describes Google's side of a sandbox.
type GoogleConfig struct {
	// Projects and Buckets exist from the start, besides google.Project and google.LeasedProject.
	Projects, Buckets []string
	// ResourceType is the type under which Boskos offers google.LeasedProject, if not gce-project.
	ResourceType string
	// Operation is how long a Compute operation takes.
	Operation time.Duration
}

// scaleProjects are the other projects that Boskos offers. Each is named after its type, which kops' scalability
// script asks for without its being on the sandbox's command line.
var scaleProjects = []string{"scalability-project", "scalability-scale-project"}

func (s *Sandbox) newGoogle(launched func() bool) (*google.Server, error) {
	objects, err := url.Parse(ObjectsURL)
	if err != nil {
		return nil, err
	}
	config := s.config.Google
	return google.New(google.Config{
		Projects:  slices.Compact(slices.Sorted(slices.Values(slices.Concat(config.Projects, scaleProjects, []string{google.Project, google.LeasedProject})))),
		Operation: config.Operation, Terminate: s.config.Terminate, Objects: objects, Now: s.CloudTime,
		Faults: s.Faults, Launched: launched, Console: s.fleet.Console, Say: s.say, Downloads: s.Releases,
	})
}

// startGoogle starts fake-gcs-server and Boskos, and gives commands a service account key.
func (s *Sandbox) startGoogle(ctx context.Context) error {
	key, err := google.Credentials()
	keyFile, boskosConfig := filepath.Join(s.Dir, "google-key.json"), filepath.Join(s.Dir, "boskos.yaml")
	resourceType := cmp.Or(s.config.Google.ResourceType, "gce-project")
	err = errors.Join(err, safefile.Write(keyFile, key, 0o600),
		safefile.Write(boskosConfig, boskosResources(resourceType), 0o644),
		s.serve(ctx, "fake-gcs-server", proc.Command{Path: s.config.Tools.FakeGCS(), Args: []string{
			"-scheme=http", "-host=127.0.0.1", "-port=4443", "-backend=memory", "-log-level=error", "-external-url=https://storage.googleapis.com", "-public-host=objects.invalid",
		}}),
		s.serve(ctx, "boskos", proc.Command{Path: s.config.Tools.Boskos(), Args: []string{"--in_memory", "--config=" + boskosConfig, "--log-level=error"}}),
		forwardToBoskos(ctx))
	if err != nil {
		return err
	}
	s.Env = s.Env.With("GOOGLE_APPLICATION_CREDENTIALS=" + keyFile)
	if err := errors.Join(awaitText(ctx, ObjectsURL+"/storage/v1/b", ""), awaitText(ctx, BoskosURL+"/metric?type="+url.QueryEscape(resourceType), `"free":1`)); err != nil {
		return err
	}
	for _, bucket := range slices.Compact(slices.Sorted(slices.Values(s.config.Google.Buckets))) {
		if err := s.Google.CreateBucket(ctx, bucket); err != nil {
			return fmt.Errorf("creating the bucket gs://%s: %w", bucket, err)
		}
	}
	return nil
}

// boskosResources returns a configuration with one project of each type. google.LeasedProject has leasedType.
func boskosResources(leasedType string) []byte {
	projects := map[string]string{}
	for _, project := range scaleProjects {
		projects[project] = project
	}
	projects[leasedType] = google.LeasedProject
	config := []byte("resources:\n")
	for kind, project := range projects {
		config = fmt.Appendf(config, "- {type: %q, state: free, names: [%s]}\n", kind, project)
	}
	return config
}

// forwardToBoskos serves port 80, which jobs reach through the name of Boskos' Service in Prow.
func forwardToBoskos(ctx context.Context) error {
	target, err := url.Parse(BoskosURL)
	if err != nil {
		return err
	}
	listener, err := machines.Listen(ctx, 80)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: httputil.NewSingleHostReverseProxy(target), ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.Serve(listener) }() // It ends when the listener closes.
	return nil
}

func awaitText(ctx context.Context, address, wanted string) error {
	return poll.For(ctx, 2*time.Minute, 50*time.Millisecond, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
		if err != nil {
			return poll.Permanent(err)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if text, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK || !strings.Contains(string(text), wanted) {
			return fmt.Errorf("%s answers %s: %.100s", address, response.Status, text)
		}
		return nil
	})
}
