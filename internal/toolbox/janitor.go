package toolbox

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/janitor"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

func janitorCommand(output *format) *cobra.Command {
	var options janitor.Options
	cmd := &cobra.Command{
		Use:   "janitor",
		Short: "List the e2e clusters in an AWS account, and delete the abandoned ones",
		Example: `  kops-e2e janitor
  kops-e2e janitor --older-than=6h --yes --account=123456789012`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.Delete && options.Account == "" {
				return errors.New("--yes needs --account, with the ID that the listing shows")
			}
			if options.OlderThan < 0 || options.Limit <= 0 {
				return errors.New("--older-than must not be negative, and --timeout must be more than 0")
			}
			options.HonourExpiry = !cmd.Flags().Changed("older-than")
			if store := environ.Env(os.Environ()).Get("KOPS_STATE_STORE"); len(options.Stores) == 0 && strings.HasPrefix(store, "s3://") {
				options.Stores = []string{store}
			}
			result, err := janitor.Run(cmd.Context(), options)
			if result.Account == "" {
				return err
			}
			return errors.Join(err, output.print(cmd.OutOrStdout(), result, func(w io.Writer) { printClusters(w, result) }))
		},
	}
	flags := cmd.Flags()
	flags.DurationVar(&options.OlderThan, "older-than", owner.DefaultTTL, "Spare younger clusters. If not given, clusters that have not expired are spared too.")
	flags.BoolVar(&options.Delete, "yes", false, "Delete. Without it, the janitor only lists.")
	flags.StringVar(&options.Account, "account", "", "The account's ID. Nothing is done if the credentials are another's.")
	flags.StringSliceVar(&options.Regions, "regions", nil, "Look for clusters in these regions only. If not given, in all that are enabled.")
	flags.StringSliceVar(&options.Stores, "state-store", nil, "Shared state or discovery stores to search and clean too. If not given, KOPS_STATE_STORE.")
	flags.DurationVar(&options.Limit, "timeout", time.Hour, "Time limit for deleting one cluster.")
	return cmd
}

func printClusters(w io.Writer, result janitor.Result) {
	fmt.Fprintf(w, "Account %s has %d e2e clusters.\n", result.Account, len(result.Clusters))
	if len(result.Clusters) == 0 {
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nCLUSTER\tREGIONS\tAGE\tJOB\tINSTANCES\tRESOURCES\tACTION")
	due := false
	for _, c := range result.Clusters {
		age, total := "unknown", 0
		if !c.Created.IsZero() {
			age = strings.TrimSuffix(time.Since(c.Created).Round(time.Minute).String(), "0s")
		}
		for _, count := range c.Resources {
			total += count
		}
		action := strings.TrimSuffix(c.Action+": "+c.Reason, ": ")
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%d\t%s\n", c.Name, strings.Join(c.Regions, ","), cmp.Or(age, "0m"), cmp.Or(c.Job, "-"), c.Resources["instance"], total, action)
		due = due || c.Action == janitor.WouldDelete
	}
	_ = table.Flush()
	if due {
		fmt.Fprintf(w, "\nTo delete, add --yes --account=%s\n", result.Account)
	}
}
