package inventory

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/providers"
)

// atOnce is low because running jobs share the account's rate limits.
const atOnce = 4

// An Account is that of a cloud's credentials, or one project. The cloud must have a sweeper for it.
type Account struct{ Cloud, Project string }

func (a Account) String() string { return strings.TrimSpace(a.Cloud + " " + a.Project) }

// Others returns the e2e clusters that the janitor finds in the account, except those that local shows to exist.
// stateStore may be "" or another cloud's. With an error, it returns those that it found.
func (a Account) Others(ctx context.Context, local []Cluster, stateStore string) ([]Cluster, error) {
	provider, known := providers.New(a.Cloud)
	if !known {
		return nil, fmt.Errorf("this release does not know the cloud %q", a.Cloud)
	}
	sweeper := provider.Capabilities(cloud.Cluster{Project: a.Project}).Sweeper
	var options JanitorOptions
	if strings.HasPrefix(stateStore, sweeper.StoreScheme()) {
		options.Stores = []string{stateStore}
	}
	result, err := Janitor(ctx, sweeper, options)
	found := slices.DeleteFunc(result.Clusters, func(other Visited) bool {
		return slices.ContainsFunc(local, func(c Cluster) bool {
			return c.Name == other.Name && c.Exists == Present && Account{c.Cloud, c.Project} == a
		})
	})
	clusters := make([]Cluster, len(found))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, other := range found {
		clusters[i] = Cluster{
			Name: other.Name, Cloud: a.Cloud, Project: a.Project, Region: strings.Join(other.Regions, ","), Job: other.Job,
			Created: other.Created, Exists: Present,
		}
		clusters[i].setExpiry(other.Expires, other.Keep)
		if len(other.Regions) == 1 {
			can := provider.Capabilities(cloud.Cluster{Name: other.Name, Project: a.Project, Region: other.Regions[0]})
			group.Go(func() error { clusters[i].addMachines(ctx, can); return nil })
		}
	}
	_ = group.Wait()
	return clusters, err
}
