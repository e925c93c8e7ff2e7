package kopse2e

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

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/providers"
	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/inventory"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/wording"
)

func janitorCommand(output *format) *cobra.Command {
	var options inventory.JanitorOptions
	var cloudName, project string
	cmd := &cobra.Command{
		Use:   "janitor",
		Short: "List the e2e clusters in a cloud account or a GCE project, and delete the abandoned ones",
		Example: `  kops-e2e janitor
  kops-e2e janitor --older-than=6h --yes --account=123456789012
  kops-e2e janitor --cloud-provider=gce --project=my-project --yes`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			sweeper, err := sweeperOf(cloudName, project)
			if err != nil {
				return err
			}
			if options.Delete && options.Account == "" && project == "" {
				return errors.New("--yes needs --account, with the ID that the listing shows")
			}
			if options.OlderThan < 0 || options.Limit <= 0 {
				return errors.New("--older-than must not be negative, and --timeout must be more than 0")
			}
			if options.Force && !cmd.Flags().Changed("older-than") {
				return errors.New("--force needs --older-than, with the age from which a cluster is deleted whatever its expiry")
			}
			if store := environ.Env(os.Environ()).Get("KOPS_STATE_STORE"); len(options.Stores) == 0 && strings.HasPrefix(store, sweeper.StoreScheme()) {
				options.Stores = []string{store}
			}
			result, err := inventory.Janitor(cmd.Context(), sweeper, options)
			if result.Account == "" {
				return err
			}
			return errors.Join(err, output.print(cmd.OutOrStdout(), result, func(w io.Writer) { printClusters(w, result, project != "") }))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&cloudName, "cloud-provider", providers.Default, "The cloud, by kops' name for it.")
	flags.StringVar(&project, "project", "", "The GCE project. It has no default.")
	flags.DurationVar(&options.OlderThan, "older-than", owner.DefaultTTL, "Delete only clusters older than this. They must also have expired.")
	flags.BoolVar(&options.Force, "force", false, "Let --older-than override an expiry. A cluster that is kept or in use still stays.")
	flags.BoolVar(&options.Delete, "yes", false, "Delete. Without it, the janitor only lists.")
	flags.StringVar(&options.Account, "account", "", "The account's ID. The janitor stops if the credentials belong to another account.")
	flags.StringSliceVar(&options.Regions, "regions", nil, "Delete only the clusters that are entirely in these regions, and ignore denied calls in the others. If not given, all enabled regions must be readable.")
	flags.StringSliceVar(&options.Stores, "state-store", nil, "Shared state or discovery stores to search and clean too. If not given, KOPS_STATE_STORE.")
	flags.DurationVar(&options.Limit, "timeout", time.Hour, "Time limit for deleting one cluster.")
	return cmd
}

func sweeperOf(cloudName, project string) (sweep.Provider, error) {
	account, known := providers.New(cloudName)
	if !known {
		return nil, fmt.Errorf("--cloud-provider: %q is none of %s", cloudName, providers.List("and"))
	}
	switch sweeper, hasProjects := account.Capabilities(cloud.Cluster{Project: project}).Sweeper, account.Traits().HasProjects; {
	case hasProjects && project == "":
		return nil, fmt.Errorf("--cloud-provider=%s needs --project", cloudName)
	case !hasProjects && project != "":
		return nil, fmt.Errorf("--project: %s has no projects; leave the flag out, or add --cloud-provider", cloudName)
	default:
		return sweeper, nil
	}
}

func printClusters(w io.Writer, result inventory.JanitorResult, isProject bool) {
	noun, confirm := "Account", "--yes --account="+result.Account
	if isProject {
		noun, confirm = "Project", "--yes"
	}
	fmt.Fprintf(w, "%s %s has %s.\n", noun, result.Account, wording.Count(len(result.Clusters), "e2e cluster"))
	if len(result.Clusters) == 0 {
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nCLUSTER\tREGIONS\tAGE\tJOB\tINSTANCES\tRESOURCES\tACTION")
	due := false
	for _, c := range result.Clusters {
		age, total := "unknown", 0
		if !c.Created.IsZero() && !result.Now.IsZero() {
			age = step.InMinutes(result.Now.Sub(c.Created))
		}
		for _, count := range c.Resources {
			total += count
		}
		action := strings.TrimSuffix(c.Action+": "+c.Reason, ": ")
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%d\t%s\n", c.Name, strings.Join(c.Regions, ","), age, cmp.Or(c.Job, "-"), c.Resources["instance"], total, action)
		due = due || c.Action == inventory.WouldDelete
	}
	_ = table.Flush()
	for _, c := range result.Clusters {
		for _, kept := range c.Kept {
			fmt.Fprintf(w, "Kept of %s: %s\n", c.Name, kept)
		}
	}
	if due {
		fmt.Fprintf(w, "\nTo delete, add %s\n", confirm)
	}
}
