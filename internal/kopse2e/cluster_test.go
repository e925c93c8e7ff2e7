package kopse2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan/plantest"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
)

// withRecords gives the test a machine with these records, and a shell that is set up for some other cluster.
func withRecords(t *testing.T, records ...record.Record) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Setenv("TMPDIR", t.TempDir())
	for _, name := range runVariables {
		t.Setenv(name, "other")
	}
	t.Setenv("AWS_SSH_PRIVATE_KEY_FILE", os.Args[0])
	store := record.Open(os.Environ())
	t.Setenv("KUBECONFIG", filepath.Join(store.Dir("other"), "kubeconfig"))
	for _, rec := range records {
		err := store.Save(t.Context(), rec)
		if err != nil {
			t.Fatal(err)
		}
	}
}

func recordOf(name string) record.Record {
	return record.Record{
		Cluster: name, Cloud: "aws", Key: record.Key{Job: "job", Pull: "7", Build: "1"}, RunInfo: owner.RunInfo{Run: "1-" + name},
		StateStore: "s3://" + name, Region: "eu-west-1", SSHUser: "ubuntu", SSHPrivateKey: "/keys/" + name,
	}
}

func TestARunThatLostTheNameIsListedIfItCreatedSomething(t *testing.T) {
	late := recordOf("late.k8s.local")
	late.NameTaken = true
	withRecords(t, late, record.Record{Cluster: "early.k8s.local", NameTaken: true})
	got := clusterNames(localClusters(os.Environ()))
	if !slices.Equal(got, []string{late.Cluster}) {
		t.Errorf("this machine's clusters are %q", got)
	}
}

func TestChoosingAClusterAndBadInput(t *testing.T) {
	taken := record.Record{Cluster: "taken.k8s.local", NameTaken: true}
	withRecords(t, taken, record.Record{Cluster: "unborn.k8s.local"})
	expect(t, 1, "status", `this machine has no cluster: create one`)
	expect(t, 1, "down taken.k8s.local", `no cluster named "taken.k8s.local"; it has none`)

	withRecords(t, recordOf("first.k8s.local"), recordOf("second.k8s.local"), taken)
	for _, command := range []string{"status", "env", "kubeconfig", "ssh", "down"} {
		expect(t, 1, command, `^Error: this machine has 2 clusters, so name one: first.k8s.local, second.k8s.local\n$`)
		expect(t, 0, "__complete "+command+" s", `^second.k8s.local\n:4\n`)
	}
	for line, want := range map[string]string{
		"env first":                              `did you mean first.k8s.local\?`,
		"env secnod.k8s.local":                   `did you mean second.k8s.local\?`,
		"env ../x":                               `its clusters are first.k8s.local, second.k8s.local`,
		"down first.k8s.local x":                 `unexpected argument "x"`,
		"down -o json":                           `--output: down prints no data`,
		"down --dump --skip-dump":                `not both`,
		"ssh first.k8s.local node uptime":        `put -- before the command`,
		"status --timeout=1m":                    `need --wait`,
		"status --wait --timeout=1s --settle=5s": `--timeout=1s must be longer than --settle=5s`,

		"status first.k8s.local --skip-gates=x": `--skip-gates`,
	} {
		expect(t, 1, line, want)
	}
}

func TestAClusterIsOpenedFromItsRecordAlone(t *testing.T) {
	rec := recordOf("first.k8s.local")
	withRecords(t, rec)
	s, err := openCluster(os.Environ(), rec, plan.DefaultOptions())
	if err != nil {
		t.Fatal(err)
	}
	env := environ.Env(s.Kops.Client().Env)
	for name, want := range map[string]string{
		"KOPS_STATE_STORE": rec.StateStore, "KUBE_SSH_KEY_PATH": rec.SSHPrivateKey, "KUBE_SSH_USER": rec.SSHUser,
		"KUBECONFIG": s.File("kubeconfig"), "KOPS_BASE_URL": "",
	} {
		if got := env.Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	caller := s.Caller()
	if !caller.Bound || caller.Run != rec.RunInfo.Run || s.Key() != rec.Key {
		t.Errorf("the call is %+v with the key %v, want the run %q", caller, s.Key(), rec.RunInfo.Run)
	}
}

// downKops has the cluster of the run in $RUN. It logs each command with its variables, and its deletion exits with $DELETE_STATUS.
const downKops = `#!/bin/sh
echo "$1 $2 $3 store=$KOPS_STATE_STORE kubeconfig=$KUBECONFIG" >>"$0.log"
case "$1 $2" in
"version ") echo "Client version: 1.36.2" ;;
"get cluster") echo '{"metadata": {"name": "first.k8s.local"}, "spec": {"cloudLabels": {"kubetest2-kops-run": "'"$RUN"'"}}}' ;;
"delete cluster") exit "$DELETE_STATUS" ;;
*) exit 1 ;;
esac
`

func TestDownJoinsTheRunAndPassesOnTheExitCode(t *testing.T) {
	for _, c := range []struct {
		line         string
		exit         int
		dumps        bool
		artifacts    string
		keepsScratch bool
	}{
		{line: "down"},
		{line: "down", exit: 1, keepsScratch: true},
		{line: "down --skip-dump=false", dumps: true, artifacts: "_artifacts"},
		{line: "down --dump --artifacts=x", exit: 1, dumps: true, artifacts: "x"},
	} {
		t.Run(c.line, func(t *testing.T) {
			rec := recordOf("first.k8s.local")
			rec.Cloud = "digitalocean"
			plantest.UseEmptyCloud(t)
			rec.StateStore = "do://first"
			rec.KopsPath = filepath.Join(t.TempDir(), "kops")
			err := os.WriteFile(rec.KopsPath, []byte(downKops), 0o755)
			if err != nil {
				t.Fatal(err)
			}
			withRecords(t, rec)
			t.Chdir(t.TempDir())
			t.Setenv("HOME", t.TempDir())
			t.Setenv("ARTIFACTS", "")
			t.Setenv("PROW_JOB_ID", "")
			t.Setenv("JOB_SPEC", "")
			t.Setenv("RUN", rec.RunInfo.Run)
			t.Setenv("DELETE_STATUS", strconv.Itoa(c.exit))

			expect(t, c.exit, c.line)

			data, _ := os.ReadFile(rec.KopsPath + ".log")
			log := string(data)
			if !strings.Contains(log, "delete cluster --name=first.k8s.local store=do://first ") || strings.Contains(log, "other") {
				t.Errorf("kops must delete the record's cluster, without the shell's variables:\n%s", log)
			}
			if strings.Contains(log, "toolbox dump") != c.dumps {
				t.Errorf("want a dump: %t, and kops ran:\n%s", c.dumps, log)
			}
			left := localClusters(os.Environ())
			if len(left) != c.exit {
				t.Errorf("the records left are %+v", left)
			}
			reports, _ := filepath.Glob("*/junit_runner.xml")
			if strings.TrimSuffix(strings.Join(reports, " "), "/junit_runner.xml") != c.artifacts {
				t.Errorf("the reports are %q, want one in %q", reports, c.artifacts)
			}
			scratch, _ := filepath.Glob(filepath.Join(os.TempDir(), "kops-e2e-down-*", "*"))
			if (len(scratch) == 1) != c.keepsScratch || len(scratch) > 1 {
				t.Errorf("the temporary directory holds %q", scratch)
			}
		})
	}
}

func TestVariablesAreQuoted(t *testing.T) {
	var out strings.Builder
	shellVariables{"A": "/it's $here", "B": ""}.print(&out)
	if want := "export A='/it'\"'\"'s $here'\nunset B\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}

func TestAnUnrelatedClusterIsNotSuggested(t *testing.T) {
	if err := unknownCluster("demo.k8s.local", []string{"c.k8s.local"}); strings.Contains(err.Error(), "did you mean") {
		t.Error(err)
	}
}

func TestAGateShowsTheReasonOfAProgramThatFailed(t *testing.T) {
	if got := brief("exit status 1\n  $ A=b kops validate\n  chatter\n  Error: denied\n"); got != "exit status 1: Error: denied" {
		t.Errorf("got %q", got)
	}
}
