package kopse2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubetest2kops/kubetest2-kops/deployer"
	"github.com/kubetest2kops/kubetest2-kops/internal/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/kubeconfig"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/progress"
	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// A clusterStatus is the result of status.
type clusterStatus struct {
	Cluster string `json:"cluster"`
	Up      bool   `json:"up"`
	// Gates is empty if none could be asked.
	Gates []ready.Answer `json:"gates"`
	Error string         `json:"error,omitempty"`
}

func statusCommand(output *format) *cobra.Command {
	options, wait := plan.DefaultOptions(), false
	cmd := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Ask a cluster's readiness gates, and exit 0 only if it is up",
		Example: `  kops-e2e status
  kubectl apply -f addon.yaml && kops-e2e status --wait --timeout=5m`,
		Args: oneCluster, ValidArgsFunction: completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !cmd.Flags().Changed("settle") {
				options.ValidationSettle = max(0, min(options.ValidationSettle, options.ValidationWait/2))
			}
			if err := checkWaitFlags(cmd, options, wait); err != nil {
				return err
			}
			rec, err := chooseCluster(os.Environ(), args)
			if err != nil {
				return err
			}
			status := clusterStatus{Cluster: rec.Cluster, Gates: []ready.Answer{}}
			err = withCluster(cmd.Context(), rec, options, func(ctx context.Context, s *run.State) error {
				answers, err := askGates(ctx, s, wait, cmd.ErrOrStderr())
				status.Gates = append(status.Gates, answers...)
				return explainAbsence(ctx, s, err)
			})
			status.Up = err == nil
			if err != nil {
				status.Error = err.Error()
			}
			return errors.Join(err, output.printForeign(cmd.OutOrStdout(), status, status.print))
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&wait, "wait", false, "Wait until every gate passes.")
	flags.DurationVar(&options.ValidationWait, "timeout", options.ValidationWait, "Time limit for --wait.")
	flags.DurationVar(&options.ValidationSettle, "settle", 5*time.Second, "How long every gate must keep passing under --wait.")
	flags.IntVar(&options.MaxUnreadyNodes, "max-unready-nodes", 0, "How many workers, with their pods, may be unready. If 0, the number that Up was given.")
	flags.StringArrayVar((*[]string)(&options.SkipGates), "skip-gates", nil, "Gates to leave out, separated by commas.")
	flags.StringArrayVar((*[]string)(&options.WarnGates), "warn-gates", nil, "Gates that only warn, separated by commas.")
	return cmd
}

func checkWaitFlags(cmd *cobra.Command, options plan.Options, wait bool) error {
	switch {
	case !wait && (cmd.Flags().Changed("timeout") || cmd.Flags().Changed("settle")):
		return errors.New("--timeout and --settle need --wait")
	case options.ValidationSettle < 0:
		return errors.New("--settle must not be negative")
	case options.ValidationWait <= options.ValidationSettle:
		return fmt.Errorf("--timeout=%s must be longer than --settle=%s", options.ValidationWait, options.ValidationSettle)
	}
	return nil
}

// askGates returns an error unless the cluster is up.
func askGates(ctx context.Context, s *run.State, wait bool, stderr io.Writer) ([]ready.Answer, error) {
	if err := requireKops(ctx, s); err != nil {
		return nil, err
	}
	if err := kubeconfig.RefreshPrivate(ctx, s, requireKops); err != nil {
		return nil, err
	}
	if wait {
		if err := find.Use(ctx, s); err != nil {
			return nil, err
		}
		return waitForGates(ctx, s, stderr)
	}
	answers, err := deployer.AskGates(ctx, s, s.Plan.Readiness.Once(0))
	if err != nil && len(answers) == 0 {
		return nil, fmt.Errorf("cannot tell whether %s is up: %w", s.Plan.Name, err)
	}
	for _, answer := range answers {
		if answer.Verdict == ready.Failed {
			return answers, fmt.Errorf("%s is not up: the %s gate fails; add --wait to wait for it", s.Plan.Name, answer.Gate)
		}
	}
	if i := slices.IndexFunc(answers, ready.Answer.Blocks); i >= 0 {
		return answers, fmt.Errorf("cannot tell whether %s is up: the %s gate has no answer", s.Plan.Name, answers[i].Gate)
	}
	return answers, nil
}

// waitForGates shows Up's live view, and returns the last answer of each gate that was asked.
func waitForGates(ctx context.Context, s *run.State, stderr io.Writer) ([]ready.Answer, error) {
	console := progress.Open(ctx, stderr, stderr, os.Environ())
	defer console.Close()
	var answers []ready.Answer
	err := step.Do(step.WithTrace(ctx, console.Trace), "Wait", func(ctx context.Context) (err error) {
		answers, err = deployer.AskGates(ctx, s, s.Plan.Readiness)
		return err
	})
	return answers, err
}

func (c clusterStatus) print(w io.Writer) {
	if len(c.Gates) > 0 {
		table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "GATE\tRESULT")
		for _, answer := range c.Gates {
			result := string(answer.Verdict)
			if answer.Detail != "" {
				result += ": " + brief(answer.Detail)
			}
			fmt.Fprintf(table, "%s\t%s\n", answer.Gate, result)
		}
		_ = table.Flush() // Main reports a write that failed.
	}
	if c.Up {
		fmt.Fprintf(w, "%s is up.\n", c.Cluster)
	}
}

// brief keeps only the last line of a program's failure, which has its reason.
func brief(detail string) string {
	headline, output, ranProgram := strings.Cut(strings.TrimSpace(detail), "\n  $ ")
	if last := strings.LastIndexByte(output, '\n'); ranProgram && last >= 0 {
		detail = headline + ": " + output[last:]
	}
	return step.OneLine(detail)
}

// explainAbsence replaces kops' error if the reason for it is that the cluster has been deleted.
func explainAbsence(ctx context.Context, s *run.State, err error) error {
	if err == nil {
		return nil
	}
	// kops' other commands each word a missing cluster differently.
	ctx, cancel := poll.Within(ctx, 15*time.Second)
	defer cancel()
	_, readErr := s.Kops.Client().ReadCluster(ctx)
	if store := s.Record().StateStore; s.Kops.IsAbsent(ctx, store, readErr) {
		return fmt.Errorf("%[1]s is no longer in %[2]s; kops-e2e down %[1]s deletes what is left of it, and its record", s.Plan.Name, store)
	}
	return err
}
