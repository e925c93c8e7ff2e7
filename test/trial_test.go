package test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

// These helpers let many calls by different callers meet one cluster.

const (
	// sharedName is the cluster that the callers compete for.
	sharedName = "shared.k8s.local"

	// Each of these holds a caller's variables.
	jobA      = "JOB_NAME=job-a BUILD_ID=10"
	laterA    = "JOB_NAME=job-a BUILD_ID=11"
	earlierA  = "JOB_NAME=job-a BUILD_ID=9"
	jobB      = "JOB_NAME=job-b BUILD_ID=20"
	alice     = "JOB_NAME= USER=alice"
	underProw = " PROW_JOB_ID=abcd-1"
)

// onShared is a command line for the cluster sharedName.
func onShared(more ...string) []string {
	return unbooted(append([]string{noDNS, "--skip-dump", "--cluster-name=" + sharedName}, more...)...)
}

// onDefault is a command line that names no cluster.
func onDefault(more ...string) []string {
	return unbooted(append([]string{noDNS, "--skip-dump"}, more...)...)
}

// elsewhere moves a caller to a new machine, which has no record and no kubeconfig.
func (w *world) elsewhere(caller string) string {
	dir := w.TempDir()
	return caller + " XDG_STATE_HOME=" + dir + " KUBECONFIG=" + filepath.Join(dir, "kubeconfig")
}

// callAs starts a call with artifacts of its own. It bypasses the kubetest2 shim, which hides the exit code.
func (w *world) callAs(caller string, line []string) *process {
	w.Helper()
	return w.as(caller+" ARTIFACTS="+w.TempDir(), append([]string{"kubetest2-kops"}, line[2:]...)...)
}

// briefUp is callAs with a kops that crashes at its start, so that Up ends once it has dealt with any earlier cluster.
func (w *world) briefUp(caller string, line []string) *process {
	w.Helper()
	w.Faults.Add(fault.KopsCrashesAtStart, 0)
	defer w.Faults.Clear(fault.KopsCrashesAtStart)
	p := w.callAs(caller, line)
	p.wait()
	return p
}

// reachesKops checks that a call got as far as the fault KopsCrashesAtStart.
func (p *process) reachesKops() {
	p.w.Helper()
	p.fails().says(`create cluster: kops create: signal: killed`)
}

// exits checks the exit code, and lets the test go on if it is wrong.
func (p *process) exits(want int) *process {
	p.w.Helper()
	if code := p.wait(); code != want {
		p.w.Errorf("exit %d, want %d", code, want)
	}
	return p
}

// fact returns a value from the metadata.json of a call that callAs started.
func (p *process) fact(key string) string {
	p.w.Helper()
	var facts map[string]string
	path := filepath.Join(environ.Env(p.cmd.Env).Get("ARTIFACTS"), "metadata.json")
	if err := safefile.ReadJSON(path, &facts); err != nil {
		p.w.Error(err)
	}
	return facts[key]
}

// failsBy checks that a call that callAs started exits 1, with a rule as its cause.
func (p *process) failsBy(rule string) *process {
	p.w.Helper()
	p.exits(1)
	if got := p.fact("failure-rule"); got != rule {
		p.w.Errorf("the rule is %q, want %q", got, rule)
	}
	return p
}

// refusesToDelete checks a Down that has left the cluster which it named.
func (p *process) refusesToDelete(cluster string) *process {
	p.w.Helper()
	return p.failsBy("not-owned").says(regexp.QuoteMeta("--down --force --cluster-name=" + cluster))
}

// added returns the resources on either cloud that the baseline lacks.
func (w *world) added() []emulated.Resource {
	w.Helper()
	left, _, err := w.Changes(w.ctx)
	w.check(err)
	return left
}

// expectSame checks that added would return what it did before.
func (w *world) expectSame(before []emulated.Resource) {
	w.Helper()
	now := w.added()
	if gone := resourcesExcept(before, now); len(gone) > 0 {
		w.Errorf("%d of %d resources are gone, such as %s", len(gone), len(before), gone[0])
	}
	if made := resourcesExcept(now, before); len(made) > 0 {
		w.Errorf("%d resources are new, such as %s", len(made), made[0])
	}
}

// trials saves the AWS account and the home directory. It returns a function that runs a subtest from that state.
func (w *world) trials() (try func(name string, body func(*world))) {
	w.Helper()
	home := filepath.Join(w.TempDir(), "home")
	w.copyTree(w.home(), home)
	w.check(w.Checkpoint(w.ctx))
	env := slices.Clone(w.Env)
	return func(name string, body func(*world)) {
		w.subtest(name, body)
		w.Env = slices.Clone(env)
		w.ShiftClock(0)
		w.copyTree(home, w.home())
		w.check(w.Restore(w.ctx))
	}
}

// tagsOfJobA returns the tags of a cluster that jobA made just now, by the cloud's clock, for 12 hours.
func (w *world) tagsOfJobA() map[string]string {
	const format = "20060102t150405z"
	now := w.CloudTime().UTC().Add(-time.Second)
	return map[string]string{
		"KubernetesCluster":      sharedName,
		ownedTag + sharedName:    "owned",
		"group":                  "sig-cluster-lifecycle",
		"subproject":             "kops",
		"kubetest2-kops-run":     "10-abcdef",
		"kubetest2-kops-job":     "job-a",
		"kubetest2-kops-created": now.Format(format),
		"kubetest2-kops-expires": now.Add(12 * time.Hour).Format(format),
	}
}

// oneMachine makes the cheapest thing that counts as the cluster sharedName, and returns its resources.
func (w *world) oneMachine(tags map[string]string) []emulated.Resource {
	recipes["instance"](w.maker(sharedName, tags).network())
	return w.added()
}

// janitorDeletes runs the janitor on AWS, with leave to delete.
func (w *world) janitorDeletes(more ...string) {
	w.Helper()
	args := append([]string{"kops-e2e", "janitor", "--yes", "--account=" + moto.Account}, more...)
	w.as(w.elsewhere(""), args...).exits(0)
}

// editRecords changes each run record of this machine, and each run's own copy.
func (w *world) editRecords(edit func(record map[string]any)) {
	w.Helper()
	records := must(filepath.Glob(w.recordPath("*")))(w)
	copies := must(filepath.Glob(filepath.Join(w.Env.StateDir(), "runs", "*.json")))(w)
	if len(records) == 0 {
		w.Fatal("this machine has no record")
	}
	for _, path := range slices.Concat(records, copies) {
		var record map[string]any
		w.check(json.Unmarshal(must(os.ReadFile(path))(w), &record))
		edit(record)
		w.check(safefile.WriteJSON(path, record, 0o600))
	}
}
