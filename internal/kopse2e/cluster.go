package kopse2e

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
)

// localClusters returns the records of this machine's clusters, by name. It leaves out the runs that created nothing.
func localClusters(env environ.Env) []record.Record {
	return slices.DeleteFunc(record.Open(env).All(), func(rec record.Record) bool { return !rec.HasCluster() })
}

func clusterNames(clusters []record.Record) []string {
	names := make([]string, len(clusters))
	for i, rec := range clusters {
		names[i] = rec.Cluster
	}
	return names
}

// chooseCluster returns the cluster that the first of args names. If args is empty, that is the one that `kops-e2e env` has
// pointed the shell at, or else this machine's only one.
func chooseCluster(env environ.Env, args []string) (record.Record, error) {
	clusters := localClusters(env)
	names := clusterNames(clusters)
	if inShell := shell.ClusterOf(env); len(args) == 0 && inShell != "" {
		args = []string{inShell}
	}
	switch {
	case len(args) > 0:
		if i := slices.Index(names, args[0]); i >= 0 {
			return clusters[i], nil
		}
		return record.Record{}, unknownCluster(args[0], names)
	case len(clusters) == 0:
		return record.Record{}, errors.New("this machine has no cluster: create one with kubetest2 kops --up")
	case len(clusters) > 1:
		return record.Record{}, fmt.Errorf("this machine has %d clusters, so name one: %s", len(names), strings.Join(names, ", "))
	}
	return clusters[0], nil
}

func unknownCluster(name string, names []string) error {
	advice := "its clusters are " + strings.Join(names, ", ")
	begun := slices.DeleteFunc(slices.Clone(names), func(other string) bool { return !strings.HasPrefix(other, name+".") })
	// Most names share their domain, which would make any two seem near.
	label, domain, _ := strings.Cut(name, ".")
	var labels []string
	for _, other := range names {
		if first, found := strings.CutSuffix(other, "."+domain); found && len(first) > 3 {
			labels = append(labels, first)
		}
	}
	switch nearest := flagx.Nearest(label, labels); {
	case len(names) == 0:
		advice = "it has none, and kops-e2e list --all shows the account's"
	case len(begun) == 1:
		advice = "did you mean " + begun[0] + "?"
	case nearest != "":
		advice = "did you mean " + nearest + "." + domain + "?"
	}
	return fmt.Errorf("this machine has no cluster named %q; %s", name, advice)
}

// oneCluster is the Args of a command whose only argument is an optional NAME.
func oneCluster(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		return fmt.Errorf("unexpected argument %q: %s takes one cluster's name", args[1], cmd.Name())
	}
	return nil
}

// completeCluster is the ValidArgsFunction of such a command.
func completeCluster(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return withPrefix(clusterNames(localClusters(os.Environ())), typed), cobra.ShellCompDirectiveNoFileComp
}

func withPrefix(words []string, prefix string) []string {
	return slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, prefix) })
}

// runVariables say which run, cluster, store, kops or key a call means. The caller's may be another cluster's.
var runVariables = []string{
	"JOB_NAME", "JOB_TYPE", "PULL_NUMBER", "BUILD_ID", "CLUSTER_NAME", "KOPS_CLUSTER_NAME", "KOPS_STATE_STORE",
	"KOPS_DISCOVERY_STORE", "KOPS", "KOPS_BASE_URL", "KUBE_SSH_USER", "KUBE_SSH_KEY_PATH", "KUBE_SSH_PUBLIC_KEY_PATH",
}

func isRunVariable(name string) bool {
	return slices.Contains(runVariables, name) || strings.HasSuffix(name, "_SSH_PRIVATE_KEY_FILE") || strings.HasSuffix(name, "_SSH_PUBLIC_KEY_FILE")
}

// dropRunVariables takes the caller's settings for another cluster out of this process, whose children inherit them.
func dropRunVariables() error {
	env := environ.Env(os.Environ())
	// KUBECONFIG may be one cluster's private file, and kops must remove the context that Up exported.
	private := strings.HasPrefix(env.Kubeconfig(), env.StateDir()+string(filepath.Separator))
	var names []string
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		if isRunVariable(name) || name == "KUBECONFIG" && private {
			names = append(names, name)
		}
	}
	return run.Unsetenv(names...)
}

// openCluster returns the state of the cluster's run, from its record alone. It changes nothing. The plan's
// kubeconfig, run directory and artifacts are in the cluster's private directory, which lasts until Down.
func openCluster(env environ.Env, rec record.Record, options plan.Options) (*run.State, error) {
	dir := record.Open(env).Dir(rec.Cluster)
	options.ClusterName, options.CloudProvider = rec.Cluster, rec.Cloud
	// A new admin certificate lasts as long as the cluster may.
	options.ClusterTTL = max(options.ClusterTTL, time.Until(rec.RunInfo.Expires).Round(time.Minute))
	in := plan.Invocation{
		Options: options, Recorded: true, Environ: env.Without(isRunVariable).With("KUBECONFIG=" + filepath.Join(dir, "kubeconfig")),
		Artifacts: filepath.Join(dir, "logs"), RunDir: filepath.Join(dir, "bin"),
		Now: time.Now(), Nonce: strings.ToLower(rand.Text()[:6]),
	}
	s, err := run.Open(in, run.Select(in))
	if err != nil {
		return nil, fmt.Errorf("opening the run of %s: %w", rec.Cluster, err)
	}
	return s, nil
}

// withCluster opens the cluster's run, and calls do. It refuses if the cluster
// is in a project whose lease has ended.
func withCluster(ctx context.Context, rec record.Record, options plan.Options, do run.Func) error {
	if err := dropRunVariables(); err != nil {
		return err
	}
	s, err := openCluster(os.Environ(), rec, options)
	if err != nil {
		return err
	}
	// run.Init would also warn of the deployer's flags, which the caller has not given.
	_ = s.UsePrivateKey(s.Record().SSHPrivateKey) // Only ssh needs the key, and it reports one that it cannot read.
	err = s.ApplyEnv()
	if err == nil {
		err = s.OnCluster(ctx, do)
	}
	return errors.Join(err, run.Finish(ctx, s))
}

// requireKops gets the run's own kops. If its file is gone, it fetches that version again in preference to a kops on PATH.
func requireKops(ctx context.Context, s *run.State) error {
	rec := s.Record()
	if _, err := os.Stat(rec.KopsPath); err != nil && rec.Kops.Version != "" {
		if err := s.Kops.Install(ctx); err != nil {
			return fmt.Errorf("%s is gone, and fetching kops %s again failed: %w", rec.KopsPath, rec.Kops.Version, err)
		}
		return nil
	}
	if err := s.Kops.Require(ctx); err != nil {
		return fmt.Errorf("the run's kops, %s, does not run, and there is no other on PATH: %w", rec.KopsPath, err)
	}
	return nil
}
