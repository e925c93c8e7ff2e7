package deployer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/providers"
	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan/plantest"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep/sweeptest"
)

// fakeKops logs its commands. It finds no spec by default, and its delete command runs $DELETE_SCRIPT and exits with $DELETE_STATUS.
const fakeKops = `#!/bin/sh
case $1 in
version) echo "Client version: 1.36.2" ;;
delete) echo "$@" >"$0.deleted"; eval "$DELETE_SCRIPT"; [ "$DELETE_STATUS" = 0 ] && touch "$UNREGISTERED"; exit "$DELETE_STATUS" ;;
*) echo 'Error: cluster not found "c.k8s.local"' >&2; exit 1 ;;
esac
`

type fakeCloud struct {
	cloud.Cloud
	account *sweeptest.Account
}

func (c fakeCloud) Capabilities(cloud.Cluster) cloud.Capabilities {
	if c.account == nil {
		return cloud.Capabilities{}
	}
	return cloud.Capabilities{Sweeper: withStore{c.account}}
}
func (fakeCloud) StoreIsGone(context.Context, string) (bool, error) { return false, nil }

// withStore puts the account's specs in a store that the sweeper can read, and from which fakeKops deletes.
type withStore struct{ sweep.Provider }

func (a withStore) Kinds(ctx context.Context) ([]sweep.Kind, error) {
	kinds, err := a.Provider.Kinds(ctx)
	for i, kind := range kinds {
		if kind.Role != sweep.RoleState {
			continue
		}
		kinds[i].List = func(ctx context.Context, scope *sweep.Scope) ([]sweep.Resource, error) {
			specs, err := kind.List(ctx, scope)
			if len(specs) > 0 && os.Remove(os.Getenv("UNREGISTERED")) == nil {
				return nil, specs[0].Delete(ctx)
			}
			for i := range specs {
				specs[i].Store = "s3://state"
			}
			return specs, err
		}
	}
	return kinds, err
}

const (
	ours   = "network/near/ours queue/near/ours spec/near/ours bucket/near/ours"
	theirs = "network/near/theirs spec/near/theirs"

	inJob = "JOB_NAME=job BUILD_ID=7 "
	named = " --cluster-name=" + sweeptest.Cluster
)

// A machine is where Down runs.
type machine struct {
	home    string
	records record.Store
}

func newMachine(t *testing.T) machine {
	t.Setenv("DELETE_STATUS", "0")
	home := t.TempDir()
	t.Setenv("UNREGISTERED", filepath.Join(home, "unregistered"))
	return machine{home, record.Open([]string{"XDG_STATE_HOME=" + home})}
}

// record saves the record of the run "ours", after the changes.
func (m machine) record(t *testing.T, changes ...func(*record.Record)) {
	t.Helper()
	rec := record.Record{
		Cluster: sweeptest.Cluster, Key: record.Key{Job: "job", Build: "7"}, Cloud: providers.Default,
		Region: "near", StateStore: "s3://state", RunInfo: owner.RunInfo{Run: "ours"},
	}
	for _, change := range changes {
		change(&rec)
	}
	err := m.records.Save(t.Context(), rec)
	if err != nil {
		t.Fatal(err)
	}
}

// down runs Down on the account, which takes the place of the cloud. The call must have a name or a record, since
// Down opens the real cloud for each other name that it tries.
func (m machine) down(t *testing.T, account *sweeptest.Account, trace *step.Trace, line string) (ranKops bool, _ error) {
	t.Helper()
	kops := filepath.Join(t.TempDir(), "fake-kops")
	in, err := plantest.Parse(fmt.Sprintf("XDG_STATE_HOME=%s %s --down --kops-binary-path=%s --dump-timeout=1s", m.home, line, kops))
	in.Artifacts, in.RunDir = t.TempDir(), t.TempDir()
	s, openErr := run.Open(in, run.Select(in))
	err = errors.Join(err, openErr, os.WriteFile(kops, []byte(fakeKops), 0o755))
	if err != nil {
		t.Fatal(err)
	}
	if s.Standing == run.JobDefault {
		t.Fatal("the call has neither a name nor a record")
	}
	s.Plan.Cloud = fakeCloud{s.Plan.Cloud, account}
	err = Down(noDumpLimit).Run(step.WithTrace(t.Context(), trace), s)
	_, statErr := os.Stat(kops + ".deleted")
	return statErr == nil, err
}

func TestWhatDownDeletes(t *testing.T) {
	const (
		persons = "network/near/person spec/near/person"
		expired = "network/near/theirs/13h spec/near/theirs/13h"
	)
	madeBy := func(run string) string { return strings.ReplaceAll(theirs, "theirs", run) }
	for name, c := range map[string]struct {
		// recorded is whether the run "ours" has a record on this machine.
		recorded            bool
		line, specs, denied string
		collides, kopsFails bool

		left     string
		runsKops bool
		// fails matches the error, if there must be one.
		fails string
	}{
		"its own cluster":                 {recorded: true, line: inJob + named, specs: ours, runsKops: true},
		"the same, without its name":      {recorded: true, line: inJob, specs: ours, runsKops: true},
		"after kops has failed":           {recorded: true, line: inJob + named, specs: ours, kopsFails: true, runsKops: true, fails: "^nothing of the cluster is left, but kops failed to delete it: exit status 1$"},
		"with no spec":                    {recorded: true, line: inJob + named, specs: "network/near/ours"},
		"nothing":                         {recorded: true, line: inJob + named},
		"nothing, with no record":         {line: inJob + named},
		"a name that kops would confuse":  {recorded: true, line: inJob + named, specs: ours, collides: true},
		"the same, without the sweeper":   {recorded: true, line: inJob + named + " --sweep=report", specs: ours, collides: true, left: ours, fails: "kops would also delete"},
		"a listing that kops has covered": {recorded: true, line: inJob + named, specs: "spec/near/ours", denied: "list queue", runsKops: true},
		"a listing that nothing covers": {
			recorded: true, line: inJob + named, specs: "spec/near/ours", denied: "list queue", kopsFails: true,
			left: "spec/near/ours", runsKops: true, fails: "not allowed to list",
		},

		"a newer run's cluster":       {recorded: true, line: inJob, specs: theirs + " bucket/near/ours", left: theirs},
		"a person's cluster":          {recorded: true, line: inJob, specs: "network/near/person volume/near", left: "network/near/person volume/near"},
		"an expired one in its place": {recorded: true, line: inJob, specs: expired, left: expired},
		"a newer run's cluster, by name": {
			recorded: true, line: inJob + named, specs: theirs + " bucket/near/ours",
			left: theirs, fails: `refuses to delete c.k8s.local, since it is not this run's \(run theirs of the job job made it`,
		},
		"a newer run's cluster, forced": {recorded: true, line: inJob + named + " --force", specs: theirs + " bucket/near/ours", runsKops: true},

		"only the name of a run's cluster": {
			line: named, specs: theirs, left: theirs,
			fails: `has not expired \(run theirs of the job job made it 0s ago\)\. .*: kubetest2 kops --down --force --cluster-name=c.k8s.local --cloud-provider=aws --env=KOPS_STATE_STORE=s3://state$`,
		},
		"only the name of a person's cluster": {line: inJob + named, specs: persons, left: persons, fails: `no e2e run made it \(someone other than an e2e run .* --force`},
		"only the name of upstream's cluster": {line: named, specs: madeBy("upstream"), left: madeBy("upstream"), fails: `has not expired \(upstream's deployer`},
		"a run's cluster, forced":             {line: named + " --force", specs: theirs, runsKops: true},
		"a person's cluster, forced":          {line: named + " --force", specs: persons, runsKops: true},
		"an expired cluster":                  {line: named, specs: expired, runsKops: true},
		"an expired cluster, partly unlisted": {line: named, specs: expired, denied: "list instance", left: expired, fails: "not allowed to list"},
		"the same build, with no record":      {line: inJob + named, specs: madeBy("7-a"), runsKops: true},
		"the same build of another job":       {line: "JOB_NAME=other BUILD_ID=7" + named, specs: madeBy("7-a"), left: madeBy("7-a"), fails: "has not expired"},
		"an earlier build":                    {line: inJob + named, specs: madeBy("6-a"), runsKops: true},
		"another pull request, outside Prow":  {line: inJob + "PULL_NUMBER=5" + named, specs: madeBy("6-a"), left: madeBy("6-a"), fails: "has not expired"},
		"a later build":                       {line: inJob + named, specs: madeBy("8-a"), left: madeBy("8-a"), fails: "another build of this job made it"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			if c.recorded {
				m.record(t)
			}
			if c.kopsFails {
				t.Setenv("DELETE_STATUS", "1")
			}
			account := sweeptest.New(c.specs)
			account.Errors = map[string]error{c.denied: sweeptest.ErrDenied}
			if c.collides {
				account.Collisions = []string{"another cluster's queue"}
			}

			ranKops, err := m.down(t, account, &step.Trace{}, c.line)
			if account.Left() != c.left || ranKops != c.runsKops {
				t.Errorf("left %q, want %q; kops ran: %t; %v", account.Left(), c.left, ranKops, err)
			}
			if (err == nil) != (c.fails == "") || !regexp.MustCompile(c.fails).MatchString(fmt.Sprint(err)) {
				t.Errorf("got %v, want %q", err, c.fails)
			}
			kept := m.records.Load(sweeptest.Cluster).HasCluster()
			if kept != strings.Contains(c.left, "/ours") {
				t.Errorf("the record was kept: %t", kept)
			}
		})
	}
}

func TestKopsRunsAgainOnlyIfTheCloudIsAtFault(t *testing.T) {
	const throttled = "operation error IAM: ListRoles, https response error StatusCode: 400, RequestID: 1, api error Throttling: Rate exceeded"
	for message, want := range map[string]string{
		throttled:        "<nil>",
		"unknown type x": "nothing of the cluster is left, but kops failed to delete it: exit status 1; unknown type x",
	} {
		m := newMachine(t)
		m.record(t)
		t.Setenv("DELETE_SCRIPT", `mkdir "$0.tried" && echo 'Error: `+message+`' >&2 && exit 1`)
		_, err := m.down(t, sweeptest.New(ours), &step.Trace{}, inJob)
		if fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func isRefusal(err error) bool {
	causes := failure.In(err)
	return len(causes) == 1 && causes[0].Rule == failure.NotOwned
}

func TestARepeatedDownDeletesNothing(t *testing.T) {
	for _, next := range []string{theirs, "spec/near/theirs/13h", "spec/near/7-a", "spec/near/6-a", "spec/near/person"} {
		m := newMachine(t)
		m.record(t)
		_, err := m.down(t, sweeptest.New(ours), &step.Trace{}, inJob)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range []string{inJob, inJob + named} {
			account := sweeptest.New(next)
			ranKops, err := m.down(t, account, &step.Trace{}, line)
			if ranKops || account.Left() != next {
				t.Errorf("%s: left %q of %q; kops ran: %t", line, account.Left(), next, ranKops)
			}
			if line == inJob && err != nil || line != inJob && !isRefusal(err) {
				t.Errorf("%s, on %s: got %v", line, next, err)
			}
		}
	}
}

func TestDownLeavesTheClusterThatTookItsUpsName(t *testing.T) {
	m := newMachine(t)
	m.record(t, func(rec *record.Record) {
		rec.RunInfo = owner.RunInfo{}
		rec.NameTaken = true
	})
	account := sweeptest.New("spec/near/6-a/13h")
	ranKops, err := m.down(t, account, &step.Trace{}, inJob+named)
	if ranKops || account.Left() == "" || !isRefusal(err) {
		t.Errorf("left %q; kops ran: %t; %v", account.Left(), ranKops, err)
	}
}

func TestDownFindsAClusterWhoseRecordSaysNoPlace(t *testing.T) {
	m := newMachine(t)
	m.record(t, func(rec *record.Record) {
		rec.Region = ""
		rec.StateStore = ""
	})
	account := sweeptest.New("network/far/ours queue/far/ours")
	_, err := m.down(t, account, &step.Trace{}, inJob)
	if err != nil || account.Left() != "" {
		t.Errorf("left %q: %v", account.Left(), err)
	}
}

func TestDownFailsInAnotherAccount(t *testing.T) {
	m := newMachine(t)
	m.record(t, func(rec *record.Record) { rec.Account = "2" })
	_, err := m.down(t, sweeptest.New(""), &step.Trace{}, inJob)
	if !strings.Contains(fmt.Sprint(err), "was made in the account 2") || !m.records.Load(sweeptest.Cluster).HasCluster() {
		t.Errorf("got %v, and the record %+v", err, m.records.Load(sweeptest.Cluster))
	}
}

func TestDownRefusesWhileUpIsRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMachine(t)
		m.record(t) // A second Up leaves the record as it is until the first cluster is gone.
		unlock, err := record.Lock(t.Context(), m.records.NameLock(sweeptest.Cluster), time.Second)
		if err != nil {
			t.Fatal(err)
		}
		defer unlock()
		account := sweeptest.New("network/near/ours")
		_, err = m.down(t, account, &step.Trace{}, inJob)
		if !isRefusal(err) || account.Left() == "" || !m.records.Load(sweeptest.Cluster).HasCluster() {
			t.Errorf("left %q: %v", account.Left(), err)
		}
	})
}

func TestAPersonMayInsistAfterSeeingWhoseItIs(t *testing.T) {
	for _, yes := range []bool{false, true} {
		var asked string
		trace := &step.Trace{Ask: func(_ context.Context, question string) (bool, error) {
			asked = question
			return yes, nil
		}}
		account := sweeptest.New(theirs)
		ranKops, err := newMachine(t).down(t, account, trace, named)
		if !strings.Contains(asked, "run theirs of the job job made it") {
			t.Errorf("the question is %q", asked)
		}
		if ranKops != yes || (account.Left() == "") != yes || (err == nil) != yes {
			t.Errorf("the answer %t left %q; kops ran: %t; %v", yes, account.Left(), ranKops, err)
		}
	}
}

func TestYesMeansTheWholeClusterWhereverItIs(t *testing.T) {
	m := newMachine(t)
	m.record(t)
	account := sweeptest.New("network/far/theirs volume/far/theirs identity//theirs")
	yes := &step.Trace{Ask: func(context.Context, string) (bool, error) { return true, nil }}
	_, err := m.down(t, account, yes, inJob+named)
	if err != nil || account.Left() != "" {
		t.Errorf("left %q: %v", account.Left(), err)
	}
}

func TestAnOlderRunsVolumeDoesNotMakeDownLeaveItsOwn(t *testing.T) {
	m := newMachine(t)
	m.record(t)
	account := sweeptest.New("network/near/ours volume/near/older queue/near")
	_, err := m.down(t, account, &step.Trace{}, inJob)
	if err != nil || account.Left() != "volume/near/older" {
		t.Errorf("left %q: %v", account.Left(), err)
	}
}

func TestForceRunsKopsForARunThatLostItsName(t *testing.T) {
	m := newMachine(t)
	m.record(t, func(rec *record.Record) { rec.NameTaken = true })
	ranKops, err := m.down(t, sweeptest.New(theirs), &step.Trace{}, inJob+named+" --force")
	if err != nil || !ranKops {
		t.Errorf("kops ran: %t; %v", ranKops, err)
	}
}

func TestALookIntoAnotherStoreEndsNoRecord(t *testing.T) {
	m := newMachine(t)
	m.record(t)
	_, err := m.down(t, nil, &step.Trace{}, "KOPS_STATE_STORE=s3://another JOB_NAME=another"+named)
	if err != nil || !m.records.Load(sweeptest.Cluster).HasCluster() {
		t.Errorf("the record is %+v: %v", m.records.Load(sweeptest.Cluster), err)
	}
}
