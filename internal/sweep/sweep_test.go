package sweep_test

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep/sweeptest"
)

var errServer = errors.New("the server failed")

func TestSweepWithRefusals(t *testing.T) {
	const (
		state     = "spec bucket"
		afterPool = "instance/near network/near identity record " + state
		all       = "group/near instance/near network/near queue/near identity record " + state
	)
	for _, c := range []struct {
		call             string
		err              error
		left             string
		rule             failure.Rule
		tolerated, waits bool
	}{
		{},
		{call: "list instance", err: sweeptest.ErrDenied, left: afterPool, rule: failure.ListingDenied},
		{call: "list group", err: errServer, left: "group/near " + afterPool, rule: failure.ListingFailed},
		{call: "list queue", err: sweeptest.ErrDenied, left: "queue/near " + state, rule: failure.ListingDenied},
		{call: "list volume", err: sweeptest.ErrDenied, left: state, rule: failure.ListingDenied},
		{call: "list volume", err: sweeptest.ErrDenied, tolerated: true},
		{call: "list spec", err: sweeptest.ErrDenied, left: state, rule: failure.ListingDenied},
		{call: "delete group", err: sweeptest.ErrDenied, left: "group/near " + afterPool, rule: failure.DeletionRefused},
		{call: "delete instance", err: sweeptest.ErrProtected, left: afterPool, rule: failure.DeletionRefused},
		{call: "delete network", err: sweeptest.ErrInUse, left: "network/near " + state, rule: failure.DeletionBlocked, waits: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			account := sweeptest.New(all)
			account.Errors = map[string]error{c.call: c.err}
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			target := sweep.Target{Cluster: sweeptest.Cluster, Regions: []string{"near"}, Tolerate: func(sweep.Gap) bool { return c.tolerated }}
			report, err := sweep.Sweep(ctx, account, target, sweep.Options{})

			if left := account.Left(); left != c.left || (err == nil) != (left == "") || (ctx.Err() != nil) != c.waits {
				t.Errorf("%s with %v left %q, want %q; time ran out: %t; %v", c.call, c.err, left, c.left, ctx.Err() != nil, err)
			}
			if c.rule != "" && !slices.ContainsFunc(failure.In(err), func(cause failure.Cause) bool { return cause.Rule == c.rule }) {
				t.Errorf("%s has the causes %v, want %s", c.call, failure.In(err), c.rule)
			}
			if unknown := strings.HasPrefix(c.call, "list") && !c.tolerated; (len(report.Unknown) > 0) != unknown || (len(report.Warnings) > 0) != c.tolerated {
				t.Errorf("%s: the report has the gaps %v and the warnings %v", c.call, report.Unknown, report.Warnings)
			}
			if dns, instances := account.Calls("list record"), account.Calls("list instance"); c.call == "" && (dns > 4 || instances < 20) {
				t.Errorf("records were listed %d times while instances were listed %d times", dns, instances)
			}
		})
	}
}

func TestSweepOfOneRunAmongOthers(t *testing.T) {
	for specs, want := range map[string]string{
		"network/near/ours volume/near record":                      "",
		"network/near/ours volume/near bucket/near/theirs":          "bucket/near/theirs",
		"network/near/ours network/near/theirs volume/near record":  "network/near/theirs volume/near record",
		"volume/near/ours identity//person instance/near spec/near": "identity//person instance/near spec/near",
	} {
		synctest.Test(t, func(t *testing.T) {
			account := sweeptest.New(specs)
			target := sweep.Target{Cluster: sweeptest.Cluster, Regions: []string{"near"}, Foreign: notOwnedBy("ours")}
			if _, err := sweep.Sweep(t.Context(), account, target, sweep.Options{}); err != nil || account.Left() != want {
				t.Errorf("%s: left %q, want %q; %v", specs, account.Left(), want, err)
			}
		})
	}
}

func TestADryRunDeletesNothingAndOffersNoWayTo(t *testing.T) {
	account := sweeptest.New("queue/near bucket")
	report, err := sweep.Sweep(t.Context(), account, sweep.Target{Cluster: sweeptest.Cluster, Regions: []string{"near"}}, sweep.Options{DryRun: true})
	if err != nil || account.Left() != "queue/near bucket" || len(report.Deleted) != 2 || report.Deleted[0].Delete != nil {
		t.Errorf("left %q with the report %+v, %v", account.Left(), report, err)
	}
}

func TestFind(t *testing.T) {
	for name, c := range map[string]struct {
		specs, failing string
		everywhere     bool
		owned          int
		rule           failure.Rule
	}{
		"in a likely region":                 {specs: "network/near queue/near", owned: 2},
		"elsewhere, with no sign of it":      {specs: "network/far"},
		"elsewhere, searched for":            {specs: "network/far", everywhere: true, owned: 1},
		"elsewhere, shown by its identity":   {specs: "network/far identity", owned: 2},
		"perhaps in a region that is denied": {specs: "network/far identity", failing: "far", owned: 1, rule: failure.RegionUnsearched},
		"the required region is denied":      {failing: "near", rule: failure.ListingDenied},
	} {
		account := sweeptest.New(c.specs)
		account.Errors = map[string]error{"search " + c.failing: sweeptest.ErrDenied}
		found, err := sweep.Find(t.Context(), account, sweep.Search{Target: sweep.Target{Cluster: sweeptest.Cluster}, RequiredRegion: "near", Everywhere: c.everywhere})
		if len(found.Owned) != c.owned || cmp.Or(failure.In(err)...).Rule != c.rule {
			t.Errorf("%s: got %v, %v", name, found.Owned, err)
		}
	}
}

func notOwnedBy(run string) func(sweep.Resource) bool {
	return sweep.ExcludedBy(owner.Decide(owner.Caller{Bound: true, Run: run}, owner.Cluster{}, time.Time{}))
}
