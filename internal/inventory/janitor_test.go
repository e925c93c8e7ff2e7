package inventory

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep/sweeptest"
)

func TestWhatTheJanitorDeletes(t *testing.T) {
	const old = "network/near/1/48h identity//1/48h"
	near := []string{"near"}
	for _, c := range []struct {
		specs, denied string
		regions       []string
		want          string
	}{
		{specs: old, want: deleted},
		{specs: "network/near/upstream/48h", want: deleted},
		{specs: "network/near/person/48h"},
		{specs: "network/far/1/48h", regions: near},
		{specs: old + " bucket/near/2/1m", want: "spared: it is younger"},
		{specs: "network/near/1/2h", want: "spared: it belongs to a run of job that has not expired"},
		{specs: old + " queue/far/1/48h", regions: near, want: "spared: it has parts in far"},
		{specs: "identity//1/48h", regions: near, want: "spared: it shows in none"},
		{specs: old + " identity//2/48h", denied: "search far", regions: near, want: "spared: it may run in a region"},
		{specs: old, denied: "search far", regions: near, want: deleted},
		{specs: old, denied: "search far", want: "spared: the search was not complete"},
		{specs: old, denied: "list instance", want: "spared: the search was not complete"},
		{specs: old + " identity//person", want: "spared: a cluster that no e2e"},
		{specs: old, denied: "delete network", want: failed},
	} {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(sweeptest.Noon))
			account := sweeptest.New(c.specs)
			account.Errors = map[string]error{c.denied: sweeptest.ErrDenied}
			result, err := Janitor(t.Context(), account, JanitorOptions{Regions: c.regions, OlderThan: time.Hour, Delete: true, Limit: time.Hour})
			var got string
			for _, cluster := range result.Clusters {
				got = cluster.Action + ": " + cluster.Reason
			}
			if !strings.HasPrefix(got, c.want) || (got == "") != (c.want == "") {
				t.Errorf("%+v: got %q, %v", c, got, err)
			}
			if left := account.Left(); c.want == deleted && left != "" || c.want != deleted && c.want != failed && left != c.specs {
				t.Errorf("%+v: left %q", c, left)
			}
		})
	}
}

func TestOlderThanOnlyNarrowsUnlessForced(t *testing.T) {
	const expired, unexpired = "group/near/1/48h", "group/near/1/2h"
	for _, c := range []struct {
		specs     string
		olderThan time.Duration
		force     bool
		spared    string
	}{
		{specs: expired},
		{specs: expired, olderThan: 24 * time.Hour},
		{specs: expired, olderThan: 72 * time.Hour, spared: "it is younger than 72h"},
		{specs: expired, olderThan: 72 * time.Hour, force: true, spared: "it is younger than 72h"},
		{specs: unexpired, spared: "has not expired"},
		{specs: unexpired, olderThan: time.Hour, spared: "has not expired"},
		{specs: unexpired, olderThan: time.Hour, force: true},
		{specs: unexpired, olderThan: 3 * time.Hour, force: true, spared: "it is younger than 3h"},
		{specs: unexpired + " network/near/person/2h", olderThan: time.Hour, force: true, spared: "no e2e run made"},
	} {
		synctest.Test(t, func(t *testing.T) {
			// This machine's clock is fast, and must not count.
			time.Sleep(time.Until(sweeptest.Noon.Add(100 * time.Hour)))
			account := sweeptest.New(c.specs)
			result, err := Janitor(t.Context(), account, JanitorOptions{OlderThan: c.olderThan, Force: c.force, Delete: true, Limit: time.Hour})
			if err != nil || len(result.Clusters) != 1 {
				t.Fatalf("%+v: got %+v, %v", c, result, err)
			}
			action, left := spared, c.specs
			if c.spared == "" {
				action, left = deleted, ""
			}
			got := result.Clusters[0]
			if got.Action != action || !strings.Contains(got.Reason, c.spared) || account.Left() != left {
				t.Errorf("%+v: %s (%s), and %q is left", c, got.Action, got.Reason, account.Left())
			}
		})
	}
}

// decideOn returns what the janitor would do at noon with a cluster that has this listing.
func decideOn(t *testing.T, options JanitorOptions, listing sweep.Listing) Visited {
	t.Helper()
	query := find.Query{Caller: owner.Caller{IgnoreExpiry: options.Force}, Sweeper: sweeptest.New("")}
	query.List = func(context.Context) (sweep.Found, error) {
		return sweep.Found{Target: sweep.Target{Cluster: "c"}, Listing: listing}, nil
	}
	found, err := query.Judge(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return options.decide(found, false)
}

func TestWhatDecidesByItselfEvenIfForced(t *testing.T) {
	old := sweeptest.Resources("network/near/1/48h")
	info, _ := owner.Read(old[0].Tags)
	lock := func(l owner.Lock) sweep.Resource { return sweep.Resource{Lock: &l, Tags: l.Evidence().Tags} }
	until := func(d time.Duration) map[string]time.Time { return map[string]time.Time{"call": sweeptest.Noon.Add(d)} }
	for name, c := range map[string]struct {
		other  sweep.Resource
		reason string
	}{
		"a tag of EKS":   {sweep.Resource{Tags: map[string]string{"eks:cluster-name": "c"}}, "it is tagged eks:cluster-name"},
		"the keep tag":   {sweep.Resource{Tags: map[string]string{owner.KeepTag: "true"}}, "it is tagged " + owner.KeepTag},
		"a kept lock":    {lock(owner.Lock{RunInfo: info, Keep: true}), "it is tagged " + owner.KeepTag},
		"a running call": {lock(owner.Lock{RunInfo: info, Calls: until(time.Second)}), "a running call is using it"},
		"a dead call":    {lock(owner.Lock{RunInfo: info, Calls: until(-time.Second)}), ""},

		"a backup with a young cluster's tags": {sweep.Resource{Tags: owner.RunInfo{Run: "2", Created: sweeptest.Noon}.Tags(), Unrelated: true}, ""},
	} {
		for _, force := range []bool{false, true} {
			got := decideOn(t, JanitorOptions{OlderThan: time.Hour, Force: force}, sweep.Listing{Owned: old, Kept: []sweep.Resource{c.other}})
			if got.Reason != c.reason || (got.Action == WouldDelete) != (c.reason == "") {
				t.Errorf("%s, forced: %t: got %+v, want %q", name, force, got, c.reason)
			}
		}
	}
}

func TestTheLatestExpiryOfEachRunCounts(t *testing.T) {
	created := sweeptest.Noon.Add(-48 * time.Hour)
	run := func(id string, created, expires time.Time) sweep.Resource {
		return sweep.Resource{Tags: owner.RunInfo{Run: id, Created: created, Expires: expires}.Tags()}
	}
	expired, later := run("1", created, created), sweeptest.Noon.Add(time.Hour)
	for _, c := range []struct {
		resources []sweep.Resource
		want      string
	}{
		{[]sweep.Resource{expired, run("1", created, later), expired}, spared},
		{[]sweep.Resource{run("0", created.Add(-time.Hour), later), expired}, spared},
		{[]sweep.Resource{run("0", created.Add(-time.Hour), created), expired}, WouldDelete},
	} {
		got := decideOn(t, JanitorOptions{}, sweep.Listing{Owned: c.resources})
		if got.Action != c.want {
			t.Errorf("got %+v, want %s", got, c.want)
		}
	}
}
