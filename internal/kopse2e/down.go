package kopse2e

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kubetest2kops/kubetest2-kops/internal/driver"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
)

type downOptions struct {
	dump, skipDump bool
	artifacts      string
}

func downCommand(output *format) *cobra.Command {
	var options downOptions
	cmd := &cobra.Command{
		Use:   "down [NAME]",
		Short: "Delete a cluster, as kubetest2 kops --down does",
		Example: `  kops-e2e down
  kops-e2e down my.k8s.local --dump`,
		SuggestFor: []string{"delete", "destroy", "rm"},
		Args:       oneCluster, ValidArgsFunction: completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := output.requireText(cmd); err != nil {
				return err
			}
			if options.dump && options.skipDump && cmd.Flags().Changed("skip-dump") {
				return errors.New("give --dump or --skip-dump, and not both")
			}
			options.dump = options.dump || !options.skipDump
			rec, err := chooseCluster(os.Environ(), args)
			if err != nil {
				return err
			}
			return runDown(cmd, rec, options)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&options.dump, "dump", false, "Dump the cluster's logs first.")
	flags.BoolVar(&options.skipDump, "skip-dump", true, "Do not dump the cluster's logs.")
	flags.StringVar(&options.artifacts, "artifacts", "", "The directory for logs and reports. If not given, the deployer's default with --dump, and otherwise a temporary one that is kept only after a failure.")
	return cmd
}

func runDown(cmd *cobra.Command, rec record.Record, options downOptions) error {
	if err := dropRunVariables(); err != nil {
		return err
	}
	// Down removes the cluster's own directory, so it cannot hold these.
	scratch, err := os.MkdirTemp("", "kops-e2e-down-")
	if err != nil {
		return fmt.Errorf("making a directory for Down's logs: %w", err)
	}
	temporary := filepath.Join(scratch, "artifacts")
	runDir := filepath.Join(scratch, "bin")
	args := []string{"--rundir=" + runDir}
	// A dump goes where the deployer keeps this cluster's other artifacts.
	artifacts := options.artifacts
	if !options.dump {
		args = append(args, "--skip-dump")
		artifacts = cmp.Or(artifacts, temporary)
	}
	if artifacts != "" {
		args = append(args, "--artifacts="+artifacts)
	}
	code := driver.Down(rec, args, cmd.OutOrStdout(), cmd.ErrOrStderr())
	if code != 0 && artifacts == temporary {
		scratch = runDir
	}
	_ = os.RemoveAll(scratch) // The exit code is about the cluster.
	if code != 0 {
		return exitError(code)
	}
	return nil
}
