package kopse2e

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubetest2kops/kubetest2-kops/internal/driver"
)

func runCommand(output *format) *cobra.Command {
	var script driver.Script
	var grace, deadline time.Duration
	cmd := &cobra.Command{
		Use:   "run [flags] -- SCRIPT [ARGUMENT...]",
		Short: "Run a script whose calls of the deployer are one run, and delete what it leaves",
		Example: `  kops-e2e run -- ./tests/e2e/scenarios/upgrade-ab/run-test.sh
  kops-e2e run --keep -- bash my-test.sh`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("run needs a script, as in: kops-e2e run -- ./test.sh")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := output.requireText(cmd); err != nil {
				return err
			}
			script.Command = args
			if cmd.Flags().Changed("grace-period") {
				script.GracePeriod = &grace
			}
			if cmd.Flags().Changed("deadline") {
				script.Deadline = &deadline
			}
			code, err := script.Run(cmd.OutOrStdout(), cmd.ErrOrStderr())
			if code != 0 {
				return exitError(code)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.BoolVar(&script.Keep, "keep", false, "Do not delete the clusters that the script leaves.")
	flags.StringVar(&script.Artifacts, "artifacts", "", "The directory for logs and reports, which the script gets as ARTIFACTS. If not given, the deployer's default.")
	flags.DurationVar(&grace, "grace-period", 0, "Time for cleaning up after a signal. If not given, the deployer's default.")
	flags.DurationVar(&deadline, "deadline", 0, "Time limit of the script and the clean-up. If not given, that of the Prow job.")
	flags.Lookup("grace-period").DefValue, flags.Lookup("deadline").DefValue = "", "" // The help then shows none.
	return cmd
}
