package run

import (
	"context"
	"path/filepath"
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
	files *scrub.Folder
	// cluster and stopWatch are nil until Watch is called.
	cluster   *rest.Config
	stopWatch func()
}

// Begin notes which artifacts are older than the call. Those are left alone.
func (s *Secrets) Begin(env environ.Env, artifacts, runDir string) {
	s.files = scrub.Open(scrub.Options{
		Dir: artifacts, Programs: runDir,
		Spared: []string{filepath.Join(artifacts, testresults.OtherClusters), env.StateDir(), env.CacheDir()},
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

// Around runs a command that may write to the artifacts, once their masking has caught up. It then starts to mask the
// command's files and does not wait, since Down may be next.
func (s *Secrets) Around(ctx context.Context, command func(context.Context) error) error {
	if s.files == nil {
		return command(ctx)
	}
	select {
	case <-s.files.Start(".", nil):
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	cluster := s.cluster
	defer s.files.Start(".", func(ctx context.Context) {
		if cluster != nil {
			_ = kube.LearnSecrets(ctx, cluster) // It only adds what the watch has missed.
		}
	})
	return command(ctx)
}

// maskTraces starts to mask kops' traces, which hold its arguments.
func (s *Secrets) maskTraces() {
	if s.files != nil {
		s.files.Start("otlp", nil)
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
	if s.files == nil {
		return
	}
	ctx, cancel := poll.Within(ctx, maskingLimit)
	defer cancel()
	if err := s.files.Finish(ctx); err != nil {
		klog.Warning(err)
	}
}
