package test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/driver"
	"github.com/kubetest2kops/kubetest2-kops/internal/login"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
)

var replays = flag.Int("replays", 2, "how many real periodics of 2026 to run in the sandbox, for each cloud")

// A realJob is a command line from kubernetes/test-infra.
type realJob struct {
	Job, Era, Type string
	Env            map[string]string
	Argv           []string
}

func realJobs(t *testing.T) (jobs []realJob) {
	data, err := os.ReadFile(filepath.Join("..", "..", "shared", "jobs", "prow-jobs.jsonl"))
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the real command lines are not beside this checkout")
	}
	for line := range bytes.Lines(data) {
		var job realJob
		if err := json.Unmarshal(line, &job); err != nil {
			t.Fatal(err)
		}
		jobs = append(jobs, job)
	}
	return jobs
}

func (j realJob) env() []string {
	env := []string{"JOB_NAME=" + j.Job, "JOB_TYPE=" + j.Type, "BUILD_ID=1953128150231945216", "PULL_NUMBER=17001", "KUBE_SSH_KEY_PATH=", "KUBE_SSH_USER="}
	for name, value := range j.Env {
		env = append(env, name+"="+value)
	}
	return env
}

func TestDryRunTakesEveryRealJob(t *testing.T) { expectDryRuns(t, realJobs(t)) }

// These lines use the forms that real jobs do, and need no file outside the checkout.
func TestDryRunTakesJobsOfEachKind(t *testing.T) {
	var jobs []realJob
	for name, line := range map[string]string{
		"periodic-old": `--cloud-provider=aws --create-args "--master-count=3 --override=spec.a=b" --kops-version-marker=https://example/release-1.25/latest-ci.txt ` +
			`--kubernetes-version=https://example/stable-1.25.txt --test=kops -- --test-package-bucket=builds --test-package-dir=ci --skip-regex='\[Slow\]'`,
		"periodic-gce": `-v 2 --cloud-provider=gce --admin-access=0.0.0.0/0 --env=KOPS_FEATURE_FLAGS=A,B --kops-version=1.36.2 --kubernetes-version=v1.34.1 ` +
			`--test=kops -- --ginkgo-args=--debug --test-args="-test.timeout=60m -num-nodes=0" --parallel=25`,
		"presubmit-build": `--build --cloud-provider=aws --kops-binary-path=/go/kops --kubernetes-version=https://example/stable.txt --test=exec -- ./e2e.sh`,
	} {
		argv, err := shell.Split("--up --down " + line)
		if err != nil {
			t.Fatal(err)
		}
		kind, _, _ := strings.Cut(name, "-")
		jobs = append(jobs, realJob{Job: name, Type: kind, Argv: argv})
	}
	expectDryRuns(t, jobs)
}

func expectDryRuns(t *testing.T, jobs []realJob) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("HOME", dir)
	t.Setenv("PROW_JOB_ID", "1")
	for _, job := range jobs {
		for _, entry := range job.env() {
			name, value, _ := strings.Cut(entry, "=")
			t.Setenv(name, value)
		}
		var plan, complaint strings.Builder
		code := driver.Main(append([]string{"--dry-run"}, job.Argv...), &plan, &complaint)
		if neverExisted := strings.Contains(strings.Join(job.Argv, " "), "--boskos-aws-resource-type"); neverExisted {
			if code != 2 || !strings.Contains(complaint.String(), "did you mean --boskos-resource-type?") {
				t.Errorf("%s: exit %d: %s", job.Job, code, &complaint)
			}
		} else if code != 0 || !strings.Contains(plan.String(), "kops delete cluster") {
			t.Errorf("%s: exit %d: %s", job.Job, code, &complaint)
		}
	}
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		t.Errorf("it wrote %v", files)
	}
}

func TestRealPeriodics(t *testing.T) { runRealPeriodics(t, "aws") }

func TestRealGCEPeriodics(t *testing.T) { runRealPeriodics(t, "gce") }

// These are all of the two clouds' jobs that need no checkout.
func TestRealJobsOnSmallClouds(t *testing.T) {
	t.Parallel()
	for _, job := range realJobs(t) {
		for _, c := range []smallCloud{onAzure, onOcean} {
			if !slices.Contains(job.Argv, "--cloud-provider="+c.name) || slices.Contains(job.Argv, "--build") {
				continue
			}
			t.Run(job.Job+"-"+job.Era[:4], func(t *testing.T) {
				long(t, "e2e-kops-do-dns-none-2026")
				scenario(t, c.config(), func(w *world) {
					w.setenv(append(job.env(), "PROW_JOB_ID=1")...)
					w.start(append([]string{"kubetest2", "kops"}, job.Argv...)...).expectPassed("Up Test Down")
					w.artifact("*/journal.log")
				})
			})
		}
	}
}

func runRealPeriodics(t *testing.T, cloud string) {
	t.Parallel()
	jobs := slices.DeleteFunc(realJobs(t), func(j realJob) bool {
		return j.Era < "2026" || j.Type != "periodic" || !slices.Contains(j.Argv, "--cloud-provider="+cloud)
	})
	rand.New(rand.NewPCG(2026, 0)).Shuffle(len(jobs), func(i, j int) { jobs[i], jobs[j] = jobs[j], jobs[i] })
	for _, job := range jobs[:min(*replays, len(jobs))] {
		t.Run(job.Job, func(t *testing.T) {
			var config sandbox.Config
			if cloud == "gce" {
				config = withGoogle(t, config)
			}
			scenario(t, config, func(w *world) {
				w.setenv(job.env()...)
				if w.Env.Get("KUBE_SSH_KEY_PATH") != "" { // Prow mounts it.
					w.setenv("KUBE_SSH_KEY_PATH=" + w.home("key"))
					w.check(login.GenerateKey(w.home("key")))
				}
				w.start(append([]string{"kubetest2", "kops"}, job.Argv...)...).expectPassed("Up Test Down")
				if w.artifact("*/journal.log"); cloud == "gce" {
					w.expectProject("dirty")
				}
			})
		})
	}
}
