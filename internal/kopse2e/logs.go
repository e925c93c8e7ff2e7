package kopse2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kubetest2kops/kubetest2-kops/deployer"
	"github.com/kubetest2kops/kubetest2-kops/internal/dump"
	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/kubeconfig"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/report"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
)

// exportedLogs is the result of logs.
type exportedLogs struct {
	Cluster   string `json:"cluster"`
	Artifacts string `json:"artifacts"`
}

func logsCommand(output *format) *cobra.Command {
	var dir string
	options := plan.DefaultOptions()
	cmd := &cobra.Command{
		Use:   "logs [NAME]",
		Short: "Dump a running cluster's logs and objects to a directory",
		Example: `  kops-e2e logs
  kops-e2e logs my.k8s.local --artifacts=/tmp/logs`,
		SuggestFor: []string{"dump", "export"},
		Args:       oneCluster, ValidArgsFunction: completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			env := environ.Env(os.Environ())
			rec, err := chooseCluster(env, args)
			if err != nil {
				return err
			}
			folder, err := takeLogsFolder(cmd.Context(), env.Path(dir), rec.Cluster)
			defer folder.Release()
			if err != nil {
				return fmt.Errorf("--artifacts: name a directory that can be written: %w", err)
			}
			result := exportedLogs{Cluster: rec.Cluster, Artifacts: folder.Path}
			err = withCluster(cmd.Context(), rec, options, func(ctx context.Context, s *run.State) error {
				return explainAbsence(ctx, s, exportLogs(ctx, s, result.Artifacts))
			})
			if _, noIndex := os.Stat(filepath.Join(result.Artifacts, dump.IndexFile)); noIndex != nil {
				_ = os.Remove(result.Artifacts) // That fails unless it is empty.
				return err
			}
			return errors.Join(err, output.print(cmd.OutOrStdout(), result, result.print))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&dir, "artifacts", "", "The directory for the logs. If not given, a new temporary one.")
	flags.StringVar(&options.MaxNodesToDump, "max-nodes-to-dump", "", "Fetch logs from at most this many machines, but always from the control plane. 500 if not given.")
	return cmd
}

// takeLogsFolder keeps the logs apart from any other cluster's files in dir.
func takeLogsFolder(ctx context.Context, dir, cluster string) (report.Folder, error) {
	if dir == "" {
		path, err := os.MkdirTemp("", "kops-e2e-logs-")
		return report.Folder{Path: path}, err
	}
	folder, err := report.TakeFolder(ctx, report.FolderRequest{Dir: dir, Cluster: cluster, IsLive: func(string) bool { return true }})
	if err != nil {
		return folder, err
	}
	return folder, os.MkdirAll(folder.Path, 0o755)
}

func exportLogs(ctx context.Context, s *run.State, dir string) error {
	if err := requireKops(ctx, s); err != nil {
		return err
	}
	if err := kubeconfig.RefreshPrivate(ctx, s, requireKops); err != nil {
		return err
	}
	return deployer.ExportLogs(ctx, s, dir)
}

func (e exportedLogs) print(w io.Writer) {
	fmt.Fprintf(w, "The logs of %s are in:\n%s\n", e.Cluster, e.Artifacts)
}
