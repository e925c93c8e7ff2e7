package run

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/parse/testresults"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/scrub"
)

// maskingLimit is the time for the last pass over the artifacts, unless its context has less.
const maskingLimit = 10 * time.Minute

// Secrets learns the cluster's Secrets, and masks the files that other programs write to the artifacts. The zero
// value masks no file.
type Secrets struct {
	// traces are kops', and files are all other artifacts.
	traces, files *scrub.Folder
	// cluster and stopWatch are nil until Watch is called.
	cluster   *rest.Config
	stopWatch func()
}

// Begin notes which artifacts are older than the call. Those are left alone, as is a kubeconfig that env names.
func (s *Secrets) Begin(env environ.Env, artifacts, runDir string) {
	traces := filepath.Join(artifacts, "otlp")
	s.traces = scrub.Open(scrub.Options{Dir: traces})
	if isShared(env, artifacts) {
		klog.Warningf("the tester's files in %s are not masked, since other programs write there too: give --artifacts a folder of its own", artifacts)
		return
	}
	spared := append(env.Kubeconfigs(), traces, filepath.Join(artifacts, testresults.OtherClusters), env.StateDir(), env.CacheDir())
	s.files = scrub.Open(scrub.Options{Dir: artifacts, Programs: runDir, Spared: spared})
}

// isShared reports whether dir holds the working, the home or the temporary directory, whose new files may be anybody's.
func isShared(env environ.Env, dir string) bool {
	return slices.ContainsFunc([]string{env.Path("."), env.Get("HOME"), os.TempDir()}, func(other string) bool {
		beneath, err := filepath.Rel(dir, other)
		return err == nil && filepath.IsLocal(beneath)
	})
}

// Watch learns the cluster's Secrets, and goes on learning new ones until Finish.
func (s *Secrets) Watch(ctx context.Context, cluster *rest.Config) {
	if s.stopWatch != nil {
		s.stopWatch()
	}
	var err error
	s.cluster = cluster
	s.stopWatch, err = kube.WatchSecrets(ctx, cluster)
	if err != nil && ctx.Err() == nil {
		klog.Warningf("the cluster's Secrets are masked only once they can be read: %s", step.OneLine(err.Error()))
	}
}

// StartMasking masks the artifacts in the background, since Down may be next. No program may be writing them any more.
func (s *Secrets) StartMasking() {
	if s.files == nil {
		return
	}
	cluster := s.cluster
	s.files.Start(func(ctx context.Context) {
		if cluster != nil {
			_ = kube.LearnSecrets(ctx, cluster) // It only adds what the watch has missed.
		}
	})
}

// maskTraces starts to mask kops' traces, which hold its arguments.
func (s *Secrets) maskTraces() {
	if s.traces != nil {
		s.traces.Start(nil)
	}
}

// Trust spares masking an artifact that was masked as it was written.
func (s *Secrets) Trust(name string) {
	if s.files != nil {
		s.files.Trust(name)
	}
}

// Finish ends the watch, and masks the new artifacts. If ctx ends first, it removes those that it has not masked.
func (s *Secrets) Finish(ctx context.Context) {
	if s.stopWatch != nil {
		defer s.stopWatch()
	}
	ctx, cancel := poll.Within(ctx, maskingLimit)
	defer cancel()
	for _, folder := range []*scrub.Folder{s.files, s.traces} {
		if folder == nil {
			continue
		}
		if err := folder.Finish(ctx); err != nil {
			klog.Warning(err)
		}
	}
}
