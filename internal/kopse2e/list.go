package kopse2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/providers"
	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/inventory"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
)

// A clusterList is the result of list.
type clusterList struct {
	Clusters []inventory.Cluster `json:"clusters"`
	// Unsearched are the accounts and projects that --all could not search completely.
	Unsearched []string `json:"unsearched,omitempty"`
}

func listCommand(output *format) *cobra.Command {
	var all bool
	var given inventory.Account
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List this machine's clusters, with their expiry, machines and price",
		Example: `  kops-e2e list
  kops-e2e list --all
  kops-e2e list --all --cloud-provider=gce --project=my-project`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: interruptible(func(cmd *cobra.Command, _ []string) error {
			env := environ.Env(os.Environ())
			records := localClusters(env)
			accounts, err := accountsToSearch(all, given, records)
			if err != nil {
				return err
			}
			list := clusterList{Clusters: inventory.Describe(cmd.Context(), records)}
			err = list.addOthers(cmd.Context(), accounts, env.Get("KOPS_STATE_STORE"))
			return errors.Join(err, output.printForeign(cmd.OutOrStdout(), list, func(w io.Writer) { list.print(w, all) }))
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&all, "all", false, "Also list the other e2e clusters that the janitor finds.")
	flags.StringVar(&given.Cloud, "cloud-provider", "", "The cloud that --all searches. If not given, the accounts and projects of this machine's clusters. If it has none, that of KOPS_STATE_STORE, or "+providers.Default+".")
	flags.StringVar(&given.Project, "project", "", "The GCE project that --all searches.")
	return cmd
}

func accountsToSearch(all bool, given inventory.Account, records []record.Record) (accounts []inventory.Account, err error) {
	isGiven := given != inventory.Account{}
	switch {
	case !all && isGiven:
		return nil, errors.New("--cloud-provider and --project say where --all searches: add --all, or leave them out")
	case !all:
		return nil, nil
	case given.Project != "":
		given.Cloud = cmp.Or(given.Cloud, providers.DefaultForProject)
	}
	for _, rec := range records {
		account := inventory.Account{Cloud: rec.Cloud, Project: rec.Project}
		wanted := !isGiven || given.Project == "" && given.Cloud == rec.Cloud
		if _, err := sweeperOf(rec.Cloud, rec.Project); err == nil && wanted && !slices.Contains(accounts, account) {
			accounts = append(accounts, account)
		}
	}
	if len(accounts) > 0 {
		return accounts, nil
	}
	for _, provider := range providers.All {
		sweeper, err := sweeperOf(provider.Name, "")
		if err == nil && strings.HasPrefix(os.Getenv("KOPS_STATE_STORE"), sweeper.StoreScheme()) {
			given.Cloud = cmp.Or(given.Cloud, provider.Name)
		}
	}
	given.Cloud = cmp.Or(given.Cloud, providers.Default)
	_, err = sweeperOf(given.Cloud, given.Project)
	return []inventory.Account{given}, err
}

// addOthers searches the accounts at once, and adds what it finds even if a search fails.
func (l *clusterList) addOthers(ctx context.Context, accounts []inventory.Account, stateStore string) error {
	others := make([][]inventory.Cluster, len(accounts))
	errs := make([]error, len(accounts))
	var wg sync.WaitGroup
	for i, account := range accounts {
		wg.Go(func() { others[i], errs[i] = account.Others(ctx, l.Clusters, stateStore) })
	}
	wg.Wait()
	for i, account := range accounts {
		l.Clusters = append(l.Clusters, others[i]...)
		if errs[i] != nil {
			l.Unsearched = append(l.Unsearched, account.String())
			errs[i] = fmt.Errorf("the list may lack clusters in %s: %w", account, errs[i])
		}
	}
	return errors.Join(errs...)
}
