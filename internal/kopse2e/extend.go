package kopse2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/inventory"
	"github.com/kubetest2kops/kubetest2-kops/internal/kubeconfig"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// keptCertificate is the lifetime of a kept cluster's admin certificate. Kubernetes cannot revoke one.
const keptCertificate = 30 * 24 * time.Hour

// An extended is the result of extend.
type extended struct {
	Name    string    `json:"name"`
	Expires time.Time `json:"expires,omitzero"`
	Keep    bool      `json:"keep"`
	// Kubeconfigs are the files that have the new admin certificate.
	Kubeconfigs []string `json:"kubeconfigs"`
}

func extendCommand(output *format) *cobra.Command {
	var extension inventory.Extension
	cmd := &cobra.Command{
		Use:   "extend [NAME]",
		Short: "Move a cluster's expiry, and renew its admin certificate",
		Example: `  kops-e2e extend --by=4h
  kops-e2e extend my.k8s.local --keep`,
		Args: oneCluster, ValidArgsFunction: completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch by := cmd.Flags().Changed("by"); {
			case by == extension.Keep:
				return errors.New("give either --by with a time, such as --by=4h, or --keep")
			case by && extension.By < time.Second:
				return fmt.Errorf("--by: %s does not move the expiry forward; give a time such as 4h", extension.By)
			}
			err := plan.CheckLifetime(extension.By)
			if err != nil {
				return fmt.Errorf("--by: %w", err)
			}
			env := environ.Env(os.Environ())
			rec, err := chooseCluster(env, args)
			if err != nil {
				return err
			}
			result, err := extend(cmd.Context(), env, rec, extension)
			if result.Name == "" {
				return err
			}
			return errors.Join(err, output.print(cmd.OutOrStdout(), result, result.print))
		},
	}
	cmd.Flags().DurationVar(&extension.By, "by", 0, "Time to add to the expiry, or to the present time if the cluster has expired.")
	cmd.Flags().Lookup("by").DefValue = "" // The help then shows none.
	cmd.Flags().BoolVar(&extension.Keep, "keep", false, "Keep the cluster until Down deletes it.")
	return cmd
}

// extend returns a zero result unless the expiry has moved.
func extend(ctx context.Context, env environ.Env, rec record.Record, extension inventory.Extension) (extended, error) {
	options := plan.DefaultOptions()
	records := record.Open(env)
	if rec.Leased {
		return extended{}, fmt.Errorf("%s is in the project %s, which Boskos leased and cleans when the lease ends; for a cluster that lasts, give Up --gcp-project",
			rec.Cluster, rec.Project)
	}
	// Two calls at once would fight over the lock files of the kubeconfigs.
	unlock, err := record.Lock(ctx, filepath.Join(records.Dir(rec.Cluster), "extend.lock"), time.Minute)
	if err != nil {
		return extended{}, err
	}
	defer unlock()
	files := append(filepath.SplitList(env.Get("KUBECONFIG")), filepath.Join(env.Get("HOME"), ".kube", "config"))
	expires, err := inventory.Extend(ctx, records, rec, extension)
	if err != nil {
		return extended{}, err
	}
	result := extended{Name: rec.Cluster, Keep: extension.Keep, Kubeconfigs: []string{}}
	lifetime := time.Until(expires)
	if extension.Keep {
		lifetime = max(lifetime, keptCertificate)
	} else {
		result.Expires = expires.UTC()
	}
	options.ClusterTTL = lifetime.Truncate(time.Minute) + time.Minute
	err = withCluster(ctx, rec, options, func(ctx context.Context, s *run.State) error {
		if err := requireKops(ctx, s); err != nil {
			return err
		}
		changed, err := kubeconfig.Renew(ctx, s, files)
		result.Kubeconfigs = append(result.Kubeconfigs, changed...)
		return err
	})
	if err != nil {
		return result, fmt.Errorf("the expiry has moved, and renewing the admin certificate failed: %w", err)
	}
	return result, nil
}

func (e extended) print(w io.Writer) {
	until := "until then"
	if e.Keep {
		until = fmt.Sprintf("for %.0f days", keptCertificate.Hours()/24)
		fmt.Fprintf(w, "%s is kept. It runs, and costs money, until you run: kops-e2e down %[1]s\n", e.Name)
	} else {
		fmt.Fprintf(w, "%s now expires at %s, in %s.\n", e.Name, e.Expires.Local().Format("2006-01-02 15:04 MST"), step.InMinutes(time.Until(e.Expires)))
	}
	if len(e.Kubeconfigs) > 0 {
		fmt.Fprintf(w, "The admin certificate lasts at least %s, in %s.\n", until, strings.Join(e.Kubeconfigs, " and "))
	}
}
