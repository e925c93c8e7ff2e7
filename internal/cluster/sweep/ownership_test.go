package sweep_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/sweep/sweeptest"
)

func listing(specs string) sweep.Listing { return sweep.Listing{Owned: sweeptest.Resources(specs)} }

func TestCheckDeletable(t *testing.T) {
	for _, c := range []struct{ job, specs, reason string }{
		{"job", "", ""},
		{"job", "group/r/earlier/1h instance/r", ""},
		{"job", "group/r/later/-1m", "a newer run"},
		{"other", "group/r/earlier/1h", "has not expired"},
		{"other", "group/r/earlier/13h", ""},
		{"other", "bucket/r/earlier/1m", "has not expired"},
		{"other", "bucket/r/earlier/1h", ""},
		{"other", "group/r/upstream/1h", "has not expired"},
		{"other", "group/r/upstream/13h", ""},
		{"job", "group/r/person/900h", "no e2e run made it"},
		{"job", "instance/r/person bucket/r/earlier/1h", "no e2e run made it"},
		{"job", "spec/r/person", "no e2e run made it"},
		{"job", "volume/r/person queue/r/person", ""},
	} {
		requester := owner.Requester{RunInfo: owner.RunInfo{Run: "ours", Job: c.job, Created: sweeptest.Noon}}
		err := sweep.CheckDeletable(requester.ConflictReason, "c", listing(c.specs))
		if (err == nil) != (c.reason == "") || !strings.Contains(fmt.Sprint(err), c.reason) {
			t.Errorf("a run of %s that finds %q: got %v, want %q", c.job, c.specs, err, c.reason)
		}
	}
	etcd := listing("volume/r/person")
	if etcd.Owned[0].HoldsEtcd = true; sweep.CheckDeletable(owner.Requester{}.ConflictReason, "c", etcd) == nil {
		t.Error("a person's etcd volume may be deleted")
	}
}

func TestFindConflict(t *testing.T) {
	for specs, want := range map[string]bool{
		"bucket/r/m network/r/m instance/r": false, "bucket/r/m network/r/earlier": false, "bucket/r/m identity//z/-9s": true,
		"bucket/r/m bucket/r/z/1s": true, "bucket/r/m/1s bucket/r/a": false, "bucket/r/m bucket/r/a": true, "bucket/r/m bucket/r/z": false,
		"bucket/r/m bucket/r/a/3h": false,
	} {
		if _, got := sweep.FindConflict("m", sweep.CreatedSince(listing("network/r/earlier"), "m"), listing(specs)); got != want {
			t.Errorf("%s: got %t", specs, got)
		}
	}
}

func TestUnplaced(t *testing.T) {
	for _, c := range []struct {
		specs         string
		placed        []string
		unknownRegion int
	}{
		{"identity record", nil, 2},
		{"identity record network/r", nil, 0},
		{"identity volume/r", nil, 1},
		{"identity bucket/r/1", nil, 1},
		{"identity//1 record bucket/r/1", nil, 0},
		{"identity//1 identity//2 record", []string{"1"}, 1},
	} {
		if got := listing(c.specs).WithUnknownRegion(c.placed...); len(got) != c.unknownRegion {
			t.Errorf("%s: got %v", c.specs, got)
		}
	}
}
