package run

import (
	"errors"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan/plantest"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
)

const (
	inBuild = "JOB_NAME=job BUILD_ID=7 "
	// jobsName and usersName are the default names on DigitalOcean.
	jobsName, usersName = "e2e-job.k8s.local", "e2e-me.k8s.local"
	onDO                = " --cloud-provider=digitalocean"
)

var build = record.Key{Job: "job", Build: "7"}

// recordOf returns the record of a run whose Up has passed, after the changes.
func recordOf(key record.Key, cluster, run string, changes ...func(*record.Record)) record.Record {
	rec := record.Record{Cluster: cluster, Key: key, Cloud: "digitalocean", RunInfo: owner.RunInfo{Run: run}}
	for _, change := range changes {
		change(&rec)
	}
	return rec
}

func named(rec *record.Record)      { rec.Named = true }
func ended(rec *record.Record)      { rec.Deleted = true }
func unfinished(rec *record.Record) { rec.UpUnfinished = true }
func nameTaken(rec *record.Record)  { rec.NameTaken = true }

func inProject(rec *record.Record) {
	rec.Cloud = "gce"
	rec.Project = "p"
}

// invocation parses a command line on a machine that has saved these records in turn.
func invocation(t *testing.T, line string, records ...record.Record) plan.Invocation {
	t.Helper()
	in, err := plantest.Parse("XDG_STATE_HOME=" + t.TempDir() + " " + line)
	for _, rec := range records {
		err = errors.Join(err, record.Open(in.Environ).Save(t.Context(), rec))
	}
	if err != nil {
		t.Fatal(err)
	}
	in.Test = !in.Up && !in.Down
	return in
}

func TestSelect(t *testing.T) {
	type records = []record.Record
	var person record.Key
	later := record.Key{Job: "job", Build: "8"}
	pull := record.Key{Job: "job", Pull: "3", Build: "7"}
	for name, c := range map[string]struct {
		line              string
		records           records
		recorded, guessed bool

		name     string
		standing Standing
		// run is that of the record which the selection holds.
		run      string
		upFailed bool
	}{
		"no name and no record": {line: inBuild + "--down" + onDO, name: jobsName, standing: JobDefault},
		"only a name":           {line: "--down --cluster-name=a", name: "a", standing: NamedByUser},
		"a guessed name": {
			line: inBuild + "--down --cluster-name=a", guessed: true, records: records{recordOf(build, "b", "1")},
			name: "a", standing: JobDefault,
		},
		"an Up has no cluster yet": {
			line: inBuild + "--up" + onDO, records: records{recordOf(build, jobsName, "1"), recordOf(build, "a", "2")},
			name: jobsName, standing: CreatedNothing, run: "1",
		},

		"the build's record gives the name": {
			line: inBuild + "--down", records: records{recordOf(build, "a", "1", named)},
			name: "a", standing: OwnRun, run: "1",
		},
		"another build's record only says where to look": {
			line: inBuild + "--down" + onDO, records: records{recordOf(later, jobsName, "2")},
			name: jobsName, standing: JobDefault, run: "2",
		},
		"a job names another build's cluster": {
			line: inBuild + "--down --cluster-name=a", records: records{recordOf(later, "a", "2")},
			name: "a", standing: NamedByUser, run: "2",
		},
		"the same pull request": {
			line: inBuild + "JOB_TYPE=presubmit PULL_NUMBER=3 --down", records: records{recordOf(pull, "a", "1")},
			name: "a", standing: OwnRun, run: "1",
		},
		"another pull request": {
			line: inBuild + "JOB_TYPE=presubmit PULL_NUMBER=4 --down" + onDO, records: records{recordOf(pull, "a", "1")},
			name: "pr4-job.k8s.local", standing: JobDefault,
		},

		"a person's cluster with the default name": {
			line: "--down", records: records{recordOf(person, usersName, "1")},
			name: usersName, standing: OwnRun, run: "1",
		},
		"a person's named cluster needs its name": {
			line: "--down" + onDO, records: records{recordOf(person, "a", "1", named)},
			name: usersName, standing: JobDefault,
		},
		"a person takes up a job's run by name": {
			line: "--down --cluster-name=a", records: records{recordOf(build, "a", "1")},
			name: "a", standing: OwnRun, run: "1",
		},
		"a person without a name takes up none": {
			line: "--down" + onDO, records: records{recordOf(build, usersName, "1")},
			name: usersName, standing: JobDefault, run: "1",
		},
		"CLUSTER_NAME chooses what is tested": {
			line: "CLUSTER_NAME=a" + onDO, records: records{recordOf(person, "a", "1", named)},
			name: "a", standing: OwnRun, run: "1",
		},
		"CLUSTER_NAME without a record": {line: "CLUSTER_NAME=a" + onDO, name: usersName, standing: JobDefault},
		"CLUSTER_NAME never chooses what is deleted": {
			line: "CLUSTER_NAME=a --down" + onDO, records: records{recordOf(person, "a", "1", named)},
			name: usersName, standing: JobDefault,
		},

		"a late Down stays with its ended run": {
			line: inBuild + "--down", records: records{recordOf(build, "a", "1", ended), recordOf(later, "a", "2")},
			name: "a", standing: OwnRun, run: "1",
		},
		"a job's late test does too": {
			line: inBuild + "--cluster-name=a", records: records{recordOf(build, "a", "1", ended), recordOf(later, "a", "2")},
			name: "a", standing: OwnRun, run: "1",
		},
		"a person's repeated Down": {
			line: "--down --cluster-name=a", records: records{recordOf(person, "a", "1", ended), recordOf(build, "a", "2")},
			name: "a", standing: OwnRun, run: "1",
		},
		"a person's test after Down": {
			line: "--cluster-name=a", records: records{recordOf(person, "a", "1", ended)},
			name: "a", standing: NamedByUser,
		},

		"an Up that found the name taken": {
			line: inBuild + "--down" + onDO, records: records{recordOf(later, jobsName, "2"), recordOf(build, jobsName, "", nameTaken)},
			name: jobsName, standing: CreatedNothing, run: "2", upFailed: true,
		},
		"an Up that failed in its checks": {
			line: inBuild + "--cluster-name=a", records: records{recordOf(build, "a", "", unfinished)},
			name: "a", standing: NamedByUser, upFailed: true,
		},
		"an Up that failed after it created something": {
			line: inBuild + onDO, records: records{recordOf(build, "a", "1", unfinished)},
			name: "a", standing: OwnRun, run: "1", upFailed: true,
		},
		"an Up that passed after one that failed": {
			line: inBuild + onDO, records: records{recordOf(build, "a", "", nameTaken), recordOf(build, "a", "1")},
			name: "a", standing: OwnRun, run: "1",
		},

		"a namesake on another cloud": {
			line: inBuild + "--down --cluster-name=a" + onDO, records: records{recordOf(build, "a", "1", inProject)},
			name: "a", standing: NamedByUser,
		},
		"a record of another cloud gives no name": {
			line: inBuild + "--down" + onDO, records: records{recordOf(build, "a", "1", inProject)},
			name: jobsName, standing: JobDefault,
		},
		"a namesake in another project": {
			line: inBuild + "--down --cluster-name=a --gcp-project=q", records: records{recordOf(build, "a", "1", inProject)},
			name: "a", standing: NamedByUser,
		},
		"the record's own project": {
			line: inBuild + "--down --cluster-name=a --gcp-project=p", records: records{recordOf(build, "a", "1", inProject)},
			name: "a", standing: OwnRun, run: "1",
		},

		"Recorded joins the record's run, whatever the job": {
			line: inBuild + "--down --cluster-name=a", recorded: true, records: records{recordOf(build, "a", "1", ended), recordOf(later, "a", "2")},
			name: "a", standing: OwnRun, run: "2",
		},
		"Recorded without a record": {line: "--down --cluster-name=a", recorded: true, name: "a", standing: NamedByUser},
	} {
		t.Run(name, func(t *testing.T) {
			in := invocation(t, c.line, c.records...)
			in.Recorded = c.recorded
			in.GuessedName = c.guessed
			got := Select(in)
			if got.Name != c.name || got.Standing != c.standing || got.Stored.RunInfo.Run != c.run || got.UpUnfinished != c.upFailed {
				t.Errorf("got %s with the standing %d, the run %q and UpUnfinished %t; want %s, %d, %q and %t",
					got.Name, got.Standing, got.Stored.RunInfo.Run, got.UpUnfinished, c.name, c.standing, c.run, c.upFailed)
			}
		})
	}
}

func TestTheRunsStateHasTheSelectedName(t *testing.T) {
	plantest.UseEmptyCloud(t)
	for line, rec := range map[string]record.Record{
		inBuild + "--down":      recordOf(build, "a", "1", named),
		"CLUSTER_NAME=a" + onDO: recordOf(record.Key{}, "a", "1", named),
	} {
		in := invocation(t, line, rec)
		s, err := Open(in, Select(in))
		if err != nil {
			t.Fatal(err)
		}
		if s.Plan.Name != "a" || s.Record().RunInfo.Run != "1" {
			t.Errorf("%s: the plan is for %s, and the record is %+v", line, s.Plan.Name, s.Record())
		}
	}
}
