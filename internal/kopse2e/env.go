package kopse2e

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/kubeconfig"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
)

// shellVariables are the result of env and kubeconfig. An empty value means that the variable must be unset,
// since it may be left from another cluster.
type shellVariables map[string]string

func envCommand(output *format) *cobra.Command {
	return &cobra.Command{
		Use:   "env [NAME]",
		Short: "Print the variables that point kubectl, kops and the tester at a cluster",
		Example: `  eval "$(kops-e2e env)"
  kubectl get nodes
  kops get instancegroups`,
		Args: oneCluster, ValidArgsFunction: completeCluster, RunE: printVariables(output, clusterVariables),
	}
}

func kubeconfigCommand(output *format) *cobra.Command {
	return &cobra.Command{
		Use:     "kubeconfig [NAME]",
		Short:   "Print the export line for a KUBECONFIG that holds one cluster alone",
		Example: `  eval "$(kops-e2e kubeconfig)"`,
		Args:    oneCluster, ValidArgsFunction: completeCluster,
		RunE: printVariables(output, func(_ context.Context, s *run.State) (shellVariables, error) {
			return shellVariables{"KUBECONFIG": s.Plan.Kubeconfig}, nil
		}),
	}
}

// printVariables prints nothing after a failure, so that eval changes all of the variables or none.
func printVariables(output *format, collect func(context.Context, *run.State) (shellVariables, error)) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		callers := environ.Env(os.Environ()) // Opening the cluster changes this process' variables.
		rec, err := chooseCluster(callers, args)
		if err != nil {
			return err
		}
		var variables shellVariables
		err = withCluster(cmd.Context(), rec, plan.DefaultOptions(), func(ctx context.Context, s *run.State) (err error) {
			if err := kubeconfig.RefreshPrivate(ctx, s, requireKops); err != nil {
				return explainAbsence(ctx, s, err)
			}
			variables, err = collect(ctx, s)
			return err
		})
		if err != nil {
			return err
		}
		// The feature flags and PATH include the caller's own, and do no harm to another cluster.
		marked := maps.Clone(variables)
		delete(marked, "KOPS_FEATURE_FLAGS")
		delete(marked, "PATH")
		variables[shell.MarksVariable] = shell.Marks(callers, marked)
		return output.print(cmd.OutOrStdout(), variables, variables.print)
	}
}

// clusterVariables names each variable, so that no secret of the run's environment is ever printed.
func clusterVariables(ctx context.Context, s *run.State) (shellVariables, error) {
	if err := requireKops(ctx, s); err != nil {
		return nil, err
	}
	env := environ.Env(s.Kops.Client().Env)
	variables := shellVariables{"KOPS_CLUSTER_NAME": s.Plan.Name}
	for _, name := range []string{"CLUSTER_NAME", "KOPS", "KOPS_BASE_URL", "KOPS_RUN_TOO_NEW_VERSION", "KOPS_STATE_STORE", "KUBECONFIG", "KUBE_SSH_KEY_PATH", "KUBE_SSH_USER"} {
		variables[name], _ = env.Lookup(name)
	}
	// The caller's own flags are among these, and would be repeated by each eval.
	var features []string
	for feature := range strings.SplitSeq(env.Get("KOPS_FEATURE_FLAGS"), ",") {
		features = append(slices.DeleteFunc(features, func(earlier string) bool { return earlier == feature }), feature)
	}
	variables["KOPS_FEATURE_FLAGS"] = strings.Join(features, ",")
	variables["PATH"] = withKopsFirst(s)
	if project := env.Get("GCP_PROJECT"); project != "" {
		variables["GCP_PROJECT"] = project
	}
	return variables, nil
}

// withKopsFirst returns the caller's PATH with the cluster's run directory, which has a link to kops, in place of any other cluster's.
func withKopsFirst(s *run.State) string {
	env := s.Plan.Environ
	dirs := slices.DeleteFunc(filepath.SplitList(env.Get("PATH")), func(dir string) bool {
		return strings.HasPrefix(dir, env.StateDir()+string(filepath.Separator))
	})
	return strings.Join(append([]string{s.Plan.RunDir}, dirs...), string(filepath.ListSeparator))
}

func (v shellVariables) print(w io.Writer) {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		if v[name] == "" {
			fmt.Fprintln(w, "unset", name)
		} else {
			fmt.Fprintf(w, "export %s=%s\n", name, shell.Quote(v[name]))
		}
	}
}
