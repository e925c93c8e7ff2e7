package kubeconfig

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/prow"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/target"
)

const exportLimit = 2 * time.Minute

// prepare returns the path of a kubeconfig whose current context is the cluster. From then on, its credentials and the
// cluster's Secrets are masked.
func prepare(ctx context.Context, s *run.State) (string, error) {
	path, err := provide(ctx, s)
	if err != nil {
		return "", err
	}
	config, err := kube.Config(path, "")
	if err != nil {
		return "", err
	}
	s.Secrets.Start(ctx, config)
	return path, nil
}

func provide(ctx context.Context, s *run.State) (string, error) {
	p := s.Plan
	own, problem := read(ctx, p)
	if problem != nil {
		klog.Infof("exporting the kubeconfig of %s again, since %s cannot be used: %v", p.Name, p.Kubeconfig, problem)
		var err error
		own, err = export(ctx, s)
		if err != nil {
			return "", fmt.Errorf("%s cannot be used (%w), and kops cannot export it again; %s: %w", p.Kubeconfig, problem, exportAdvice(s), err)
		}
		if err := kube.Merge(p.Kubeconfig, own); err != nil {
			klog.Warningf("only this call has the new kubeconfig: %v", err)
			return savePrivateCopy(s, own)
		}
	}
	if isDedicated(p) {
		return p.Kubeconfig, nil
	}
	return savePrivateCopy(s, own)
}

// Existing returns the cluster's part of the job's kubeconfig, unless that is missing or has expired. It uses no network.
func Existing(p *plan.Plan) (*api.Config, error) {
	file, err := kube.Load(p.Kubeconfig)
	if err != nil {
		return nil, err
	}
	return kube.Extract(file, p.Name, time.Now())
}

// read returns the cluster's part of the job's kubeconfig. It fails if that is missing, has
// expired or is refused. It ignores an API server that does not answer, which the tests report.
func read(ctx context.Context, p *plan.Plan) (*api.Config, error) {
	own, err := Existing(p)
	if err != nil || p.Up {
		return own, err
	}
	cluster, err := target.Open(p.Environ.With("KUBECONFIG="+p.Kubeconfig, "CLUSTER_NAME="+p.Name))
	if err != nil {
		return nil, err
	}
	if _, err := cluster.ServerVersion(ctx); kube.IsRefused(err) {
		return nil, err
	}
	return own, nil
}

// ExportFrom returns a new kubeconfig for the cluster in a state store, and saves it nowhere. limit starts once kops is installed.
func ExportFrom(ctx context.Context, s *run.State, store string, limit time.Duration) (*api.Config, error) {
	err := s.Kops.FindAny(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := poll.Within(ctx, limit)
	defer cancel()
	return export(ctx, s, "KOPS_STATE_STORE="+store)
}

// export has kops write to a temporary file, because kops changes the current context. env is added to kops' own.
func export(ctx context.Context, s *run.State, env ...string) (*api.Config, error) {
	ctx, cancel := poll.Within(ctx, exportLimit)
	defer cancel()
	if err := s.Kops.FindAny(ctx); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "kubeconfig-")
	if err != nil {
		return nil, fmt.Errorf("making a directory for the kubeconfig: %w", err)
	}
	defer os.RemoveAll(dir)
	client := s.Kops.Client()
	path := filepath.Join(dir, "config")
	client.Env = environ.Env(client.Env).With(env...).With("KUBECONFIG=" + path)
	if err := client.Run(ctx, client.ExportKubeconfig(s.Plan.AdminLifetime()), nil, nil); err != nil {
		return nil, err
	}
	file, err := kube.Load(path)
	if err != nil {
		return nil, err
	}
	return kube.Extract(file, s.Plan.Name, time.Now())
}

func exportAdvice(s *run.State) string {
	if s.Stored.Cluster != "" {
		return "check that the cluster still exists in " + s.Record().StateStore
	}
	advice := "this machine has no record of it, so check --cluster-name and KOPS_STATE_STORE"
	var names []string
	for _, rec := range s.Records.All() {
		names = append(names, rec.Cluster)
	}
	if len(names) > 0 {
		advice += " (its clusters are " + strings.Join(names, ", ") + ")"
	}
	return advice
}

// isDedicated reports whether the job's kubeconfig is for this cluster alone. The commands then
// get that file and no copy, since some scripts replace it and expect kubectl to follow.
func isDedicated(p *plan.Plan) bool {
	_, inProw := prow.ReadLimits(p.Environ)
	file, err := kube.Load(p.Kubeconfig)
	return (inProw || p.Environ.Get("KUBECONFIG") != "") && err == nil && len(file.Contexts) == 1 && file.CurrentContext == p.Name
}

func savePrivateCopy(s *run.State, own *api.Config) (string, error) {
	path := s.File("kubeconfig")
	return path, kube.Save(path, own)
}
