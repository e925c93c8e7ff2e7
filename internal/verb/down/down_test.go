package down

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/providers"
	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/sweep/sweeptest"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/plan/plantest"
	"github.com/kubetest2kops/kubetest2-kops/internal/run/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// fakeKops logs its commands. It finds no spec by default, and its delete command exits with $DELETE_STATUS.
const fakeKops = `#!/bin/sh
case $1 in
version) echo "Client version: 1.36.2" ;;
delete) echo "$@" >"$0.deleted"; exit "$DELETE_STATUS" ;;
*) echo 'Error: cluster not found "c.k8s.local"' >&2; exit 1 ;;
esac
`

type fakeCloud struct {
	cloud.Cloud
	account *sweeptest.Account
}

func (c fakeCloud) Capabilities(cloud.Cluster) cloud.Capabilities {
	return cloud.Capabilities{Sweeper: c.account}
}
func (fakeCloud) StoreIsGone(context.Context, string) (bool, error) { return false, nil }

func TestWhatDownDeletes(t *testing.T) {
	const ours, theirs = "network/near/ours queue/near/ours spec/near/ours bucket/near/ours", "network/near/theirs spec/near/theirs"
	for name, c := range map[string]struct {
		// recorded is whether the run "ours" has a record on this machine.
		recorded             bool
		specs, flags, denied string
		collides, kopsFails  bool

		left            string
		runsKops, fails bool
	}{
		"its own cluster":                 {recorded: true, specs: ours, runsKops: true},
		"after kops has failed":           {recorded: true, specs: ours, kopsFails: true, runsKops: true},
		"with no spec":                    {recorded: true, specs: "network/near/ours"},
		"nothing":                         {recorded: true},
		"a newer run's cluster":           {recorded: true, specs: theirs + " bucket/near/ours", left: theirs},
		"a person's cluster":              {recorded: true, specs: "network/near/person volume/near", left: "network/near/person volume/near"},
		"a named cluster, with no record": {specs: theirs, runsKops: true},
		"a name that kops would confuse":  {recorded: true, specs: ours, collides: true},
		"the same, without the sweeper":   {recorded: true, specs: ours, collides: true, flags: "--sweep=report", left: ours, fails: true},
		"a listing that kops has covered": {recorded: true, specs: "spec/near/ours", denied: "list queue", runsKops: true},
		"a listing that nothing covers":   {recorded: true, specs: "spec/near/ours", denied: "list queue", kopsFails: true, left: "spec/near/ours", runsKops: true, fails: true},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			kops := filepath.Join(home, "fake-kops")
			in, err := plantest.Parse(fmt.Sprintf("XDG_STATE_HOME=%s JOB_NAME=job --down --cluster-name=%s --kops-binary-path=%s --dump-timeout=1s %s", home, sweeptest.Cluster, kops, c.flags))
			in.Artifacts, in.RunDir = t.TempDir(), t.TempDir()
			records, rec := record.Open(in.Environ), record.Record{
				Cluster: sweeptest.Cluster, Key: record.KeyOf(in.Environ), Cloud: providers.Default, Region: "near", StateStore: "s3://state", RunInfo: owner.RunInfo{Run: "ours"},
			}
			if err = errors.Join(err, os.WriteFile(kops, []byte(fakeKops), 0o755)); c.recorded {
				err = errors.Join(err, records.Start(t.Context(), rec))
			}
			s, openErr := run.Open(in)
			if err := errors.Join(err, openErr); err != nil {
				t.Fatal(err)
			}
			t.Setenv("DELETE_STATUS", map[bool]string{true: "1", false: "0"}[c.kopsFails])
			account := sweeptest.New(c.specs)
			if account.Errors = map[string]error{c.denied: sweeptest.ErrDenied}; c.collides {
				account.Collisions = []string{"another cluster's queue"}
			}
			s.Plan.Cloud = fakeCloud{s.Plan.Cloud, account}

			err = Verb(NoDumpLimit).Run(step.WithTrace(t.Context(), &step.Trace{}), s)
			_, statErr := os.Stat(kops + ".deleted")
			if account.Left() != c.left || (statErr == nil) != c.runsKops || (err != nil) != c.fails {
				t.Errorf("left %q, want %q; kops ran: %t; %v", account.Left(), c.left, statErr == nil, err)
			}
			if kept := records.Load(sweeptest.Cluster).Cluster != ""; kept != c.fails {
				t.Errorf("the record was kept: %t", kept)
			}
		})
	}
}
