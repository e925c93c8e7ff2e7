package test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
)

// brokenAddon is a webhook whose service has no endpoints.
const brokenAddon = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: addon}
webhooks:
- name: check.addon.example
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: default, name: addon}}
  rules: [{apiGroups: [batch], apiVersions: [v1], operations: [CREATE], resources: [cronjobs]}]
`

func (p *process) hasNoFinding() *process {
	p.w.Helper()
	if findings := p.findings(); len(findings) > 0 {
		p.w.Errorf("the output of a call that passed gives %+v", findings)
	}
	return p
}

func TestTwoClustersFromOneFolder(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{}, func(w *world) {
		w.setenv("JOB_NAME=")
		call := func(name string, more ...string) *process {
			return w.start(append([]string{"kubetest2", "kops", "--cluster-name=" + name, "--skip-dump"}, more...)...)
		}
		ofB := filepath.Join("other-clusters", nameB)
		up := w.start(named(nameA, "--up")...).passes().hasNoFinding().says(`preview of its changes is in \S+/_artifacts/kops.log`,
			`\nThe cluster `+nameA+` is up.\n +Cloud +aws, `+region+`\n +Versions +kops 1\.\d+\.\d+, Kubernetes v1.34.3\n`+
				` +Machines +1 \S+ \(control-plane\), 2 \S+ \(worker\)\n +Expires +.*, in 1[12]h\d+m\n`,
			`costs money, until Down or the janitor`, `kops-e2e down `+nameA+`\n$`)
		up.neverSays(`Will create resources`)
		w.matches("kops.log", w.artifact("kops.log"), `Will create resources`)
		w.start(unbooted("--up", "--cluster-name="+nameB, "--create-args=--zones=us-east-2a --node-count=1")...).passes().says(`Artifacts +\S+/_artifacts/` + ofB)

		w.script(regexp.MustCompile(`Test it +(.*)`).FindStringSubmatch(up.output())[1]).passes().says(`the API server of `+nameA, `Tests: [1-9]\d* passed`)
		call(nameB, "--test=exec", "--", "sh", "-c", `touch $ARTIFACTS/own; false`).endsWithCause(`The command sh`).
			says(`(?s)The cluster ` + nameB + ` has not been deleted.*\nError: `).neverSays(`DumpClusterLogs`)
		w.artifact(ofB + "/own")
		w.matches("B's metadata", w.artifact(ofB+"/metadata.json"), `"region": "us-east-2"`)
		w.expectMetadata("region", region)
		w.expectCases("Up Test")

		w.write("addon.yaml", brokenAddon)
		call(nameA, "--validation-wait=1s", "--pre-test-cmd=kubectl,apply,-f,addon.yaml", "--test=exec", "--", "echo", "tested").passes().hasNoFinding().
			says(`(?s)the gates do not pass after --pre-test-cmd.*webhook check.addon.example has no ready endpoints.*\ntested\n`)
		w.matches("the warning", w.metadata()["pre-test-warning"], `check.addon.example`)
		w.matches("the page", w.artifact("report.html"), `class="warning">the gates do not pass`)
		w.expectMetadata("failure-rule", "")

		// A directory that is given holds the files of the call's own cluster.
		call(nameB, "--artifacts=_artifacts", "--down").passes().neverSays(`dump logs|has not been deleted`)
		w.expectCases("Up !Test Down")
		w.matches("A's results", w.artifact("other-clusters/"+nameA+"/junit_01.xml"), `Conformance`)
	})
}

func TestALiveClustersArtifactsOutlastARefusedUp(t *testing.T) {
	long(t)
	scenario(t, noBoot(), func(w *world) {
		w.setenv("JOB_NAME=")
		up := unbooted("--up", "--skip-dump", "--cluster-name="+nameA, "--create-args=--zones="+region+"a --node-count=1")
		w.start(up...).passes()
		w.start(up...).fails().says(`Report: \S+/other-clusters/refused/report.html`, `Rule: +name-taken`)
		w.expectCases("Up")
		w.expectMetadata("failure-rule", "")
		w.matches("kops.log", w.artifact("kops.log"), `Will create resources`)

		w.start(append(up, "--replace", "--down")...).passes()
		w.expectCases("Up Down")
		w.artifact("sweep-before-up.json")
		if _, err := os.Stat(filepath.Join(w.work, "_artifacts", "other-clusters", "refused")); err == nil {
			w.Error("the report of the refused Up has outlasted the cluster")
		}
		w.expectClean()
	})
}

func TestTheAddonJobOfTheManual(t *testing.T) {
	long(t)
	page, err := os.ReadFile("../docs/testing.md")
	job := regexp.MustCompile("(?s)## Testing an add-on.*?```sh\n(.*?)```").FindSubmatch(page)
	if job == nil {
		t.Fatalf("the page has no such job: %v", err)
	}
	scenario(t, sandbox.Config{}, func(w *world) {
		w.write("addon.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: addon}, data: {greeting: hello}}")
		w.script(strings.Replace(string(job[1]), "kubetest2 kops", shell.Join(small("--skip-dump")), 1)).
			expectPassed("Up PreTestCmd Test Down").says(`check gates: passed`, `greeting:\n-+\nhello`).neverSays(`is up\.`)
	})
}
