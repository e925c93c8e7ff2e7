package find

import (
	"context"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep/sweeptest"
)

// An earlier Down saw the run's spec without its tags, and did not finish.
func TestTagsThatWereLostGiveNoRightToALaterCluster(t *testing.T) {
	for name, c := range map[string]struct {
		resources string
		mayDelete bool
	}{
		"the run's spec is still there":  {"spec//person/1h group/near/person", true},
		"only leftovers are there":       {"network/near/person", true},
		"a person has made a new spec":   {"spec//person/1m group/near/person", false},
		"with its spec in another store": {"group/near/person", false},
		"upstream has made a cluster":    {"spec//upstream/1m group/near/upstream", false},
	} {
		account := sweeptest.New(c.resources)
		query := Query{
			Caller: owner.Caller{Run: "1-a", Bound: true}, Sweeper: account,
			Record: record.Record{TagsRemoved: true, SpecWritten: sweeptest.Noon.Add(-time.Hour)},
			List: func(ctx context.Context) (sweep.Found, error) {
				return List(ctx, account, sweep.Target{Cluster: sweeptest.Cluster, Regions: []string{"near"}})
			},
		}
		cluster, err := query.Judge(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range cluster.Owned {
			if cluster.Target.Foreign(r) == c.mayDelete {
				t.Errorf("%s: may delete %s: %t", name, r, !c.mayDelete)
			}
		}
	}
}
