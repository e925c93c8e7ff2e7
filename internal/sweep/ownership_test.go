package sweep_test

import (
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep/sweeptest"
)

func listing(specs string) sweep.Listing { return sweep.Listing{Owned: sweeptest.Resources(specs)} }

func TestAListingShowsWhetherUpMayTakeTheName(t *testing.T) {
	for _, c := range []struct{ job, specs, reason string }{
		{"job", "", ""},
		{"job", "group/r/4-a/1h instance/r", ""},
		{"job", "group/r/6-a/-1m", "another build of this job made it"},
		{"other", "group/r/4-a/1h", "has not expired"},
		{"other", "group/r/4-a/13h", ""},
		{"other", "bucket/r/4-a/1m", "has not expired"},
		{"other", "bucket/r/4-a/1h", ""},
		{"other", "group/r/upstream/1h", "has not expired"},
		{"other", "group/r/upstream/13h", ""},
		{"job", "group/r/person/900h", "no e2e run made it"},
		{"job", "instance/r/person bucket/r/4-a/1h", "no e2e run made it"},
		{"job", "spec/r/person", "no e2e run made it"},
		{"job", "volume/r/person queue/r/person", ""},
	} {
		up := owner.Caller{Job: c.job, Build: "5", Creates: true}
		verdict := owner.Decide(up, listing(c.specs).OwnerEvidence("c"), sweeptest.Noon)
		isFree := verdict.Allows() || verdict.Right == owner.Absent
		if isFree != (c.reason == "") || !strings.Contains(verdict.Reason, c.reason) {
			t.Errorf("a run of %s that finds %q: got %+v, want %q", c.job, c.specs, verdict, c.reason)
		}
	}
}

func TestAPersonsEtcdVolumeIsACluster(t *testing.T) {
	etcd := listing("volume/r/person")
	etcd.Owned[0].HoldsEtcd = true
	verdict := owner.Decide(owner.Caller{Creates: true}, etcd.OwnerEvidence("c"), sweeptest.Noon)
	if verdict.Right != owner.Foreign {
		t.Errorf("got %+v", verdict)
	}
}

func TestAGapOrAnUnreadLockMakesTheEvidenceIncomplete(t *testing.T) {
	for name, c := range map[string]struct {
		listing    sweep.Listing
		incomplete bool
	}{
		"a gap":             {sweep.Listing{Unknown: sweep.Gaps{{Kind: "queue"}}}, true},
		"an unread lock":    {sweep.Listing{Kept: []sweep.Resource{{ID: "lock", Unread: true, Unrelated: true}}}, true},
		"an unrelated file": {sweep.Listing{Kept: []sweep.Resource{{ID: "file", Unrelated: true}}}, false},
	} {
		got := c.listing.OwnerEvidence("c")
		if got.Incomplete != c.incomplete || len(got.Evidence) > 0 {
			t.Errorf("%s: got %+v", name, got)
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
