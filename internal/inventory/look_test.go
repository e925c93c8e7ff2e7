package inventory

import (
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep/sweeptest"
)

func TestOnlyItsOwnAccountShowsThatAClusterIsGone(t *testing.T) {
	id, _ := sweeptest.New("").Account(t.Context())
	for _, c := range []struct {
		specs, account, err string
		exists, taken       bool
	}{
		{specs: "group/near/1/1h", account: id, exists: true},
		{specs: "group/near/1/1h", exists: true},
		{specs: "group/near/2/1h network/near/1/1h", account: id, exists: true, taken: true},
		{specs: "group/near/person", account: id, taken: true},
		{account: id},
		{account: "another", err: "was made in the account another"},
		{err: "does not say which account"},
	} {
		r := recorded{
			Record: record.Record{Cluster: sweeptest.Cluster, Region: "near", Account: c.account, RunInfo: owner.RunInfo{Run: "1"}},
			can:    cloud.Capabilities{Sweeper: sweeptest.New(c.specs)},
		}
		found, err := r.look(t.Context())
		if found.Exists() != c.exists || (found.Other != nil) != c.taken {
			t.Errorf("%+v: got %+v", c, found.Verdict)
		}
		if (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestARecordWithoutARegionShowsNoClusterToBeGone(t *testing.T) {
	r := recorded{
		Record: record.Record{Cluster: sweeptest.Cluster, Account: "1", RunInfo: owner.RunInfo{Run: "1"}},
		can:    cloud.Capabilities{Sweeper: sweeptest.New("group/near/1/1h")},
	}
	_, err := r.look(t.Context())
	if err == nil || !strings.Contains(err.Error(), "does not say which region") {
		t.Errorf("got %v", err)
	}
}
