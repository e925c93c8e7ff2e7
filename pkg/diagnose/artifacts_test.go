package diagnose

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubetest2kops/kubetest2-kops/internal/runfiles"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

type files map[string]string

func (all files) diagnose(t *testing.T) Diagnosis {
	t.Helper()
	dir := t.TempDir()
	for name, text := range all {
		if path := filepath.Join(dir, name); os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(text), 0o644) != nil {
			t.Fatal(path)
		}
	}
	d, err := Artifacts(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func failedUp(detail string) string {
	data, _ := json.Marshal(step.File{Format: step.FileFormat, Spans: []step.Span{{Path: []string{step.UpVerb}, Start: time.Now().Add(-time.Hour), Result: step.Failed, Detail: detail}}})
	return string(data)
}

func TestAnotherDeployersArtifacts(t *testing.T) {
	if _, err := Artifacts(t.Context(), t.TempDir()); err == nil {
		t.Error("an empty directory is taken for a run that passed")
	}
	job := files{
		"build-log.txt.gz":           logFormats["gzip"]("[FAILED] " + samples["kubelet-certificate"][0] + "\n[FAIL] the same test"),
		"artifacts/junit_runner.xml": `<testsuite><testcase name="Test"><failure>exit status 1</failure></testcase></testsuite>`,
		"artifacts/junit_01.xml":     `<testsuites><testsuite><testcase name="a"/><testcase name="logs"><failure>no</failure></testcase></testsuite></testsuites>`,
	}
	d := job.diagnose(t)
	if got := summaries(d.Findings); len(got) != 2 || d.Findings[0].Rule != "kubelet-certificate" || got[1] != "tests-failed: 1 test failed: logs." {
		t.Errorf("got %q", got)
	}
	if job["finished.json"] = `{"passed": true}`; len(job.diagnose(t).Findings) > 0 {
		t.Error("a job that passed has findings")
	}
}

func TestARefusedCallComesBeforeTheDeadlineThatItUsedUp(t *testing.T) {
	d := files{step.FileName: failedUp("update cluster: kops update: reached the --deadline of 1h0m0s\n" +
		`W0102 03:04:05.000000 1 executor.go:141] error running task "Disk/etcd" (9m remaining to succeed): ` +
		"googleapi: Error 403: Required 'compute.disks.create' permission for 'projects/mine', forbidden")}.diagnose(t)
	if len(d.Findings) != 2 || d.Findings[0].Rule != "permission-denied" || d.Findings[1].Rule != "deadline" {
		t.Errorf("got %q", summaries(d.Findings))
	}
}

func TestATruncatedTraceIsPassedOver(t *testing.T) {
	whole := failedUp("it is odd")
	d := files{"steps.json": whole[:len(whole)/2], "build-log.txt": "Error: unknown flag: --a"}.diagnose(t)
	if len(d.Findings) != 1 || d.Findings[0].Rule != "bad-flag" || len(d.Warnings) != 1 || !strings.HasPrefix(d.Warnings[0], "steps.json") {
		t.Errorf("got %+v", d)
	}
}

func TestAScriptFailsAfterTheDeployerPassed(t *testing.T) {
	d := files{"artifacts/steps.json": `{"format": 1}`, "build-log.txt": "a.sh: line 9: jq: command not found"}.diagnose(t)
	if len(d.Findings) != 1 || d.Findings[0].Sources[0] != (Source{"../build-log.txt", 1}) {
		t.Errorf("got %+v", d)
	}
}

func TestEvidenceIsFoundInKopsLog(t *testing.T) {
	d := files{"steps.json": failedUp("kops create: exit status 1\n  $ kops create cluster\n  Error: unknown flag: --sise"), "kops.log": "a\nb\nError: unknown flag: --sise\n"}.diagnose(t)
	if len(d.Findings) != 1 || d.Findings[0].Sources[0] != (Source{"kops.log", 3}) {
		t.Errorf("got %+v", d)
	}
}

const (
	instances = "instances:\n- {name: i-1, publicAddresses: [192.0.2.1], roles: [control-plane]}\n- {name: i-2, publicAddresses: [192.0.2.2], roles: [node]}\n- {name: i-3, roles: [node]}\n"
	missing   = "instance i-2 of group nodes has not joined"
	noAPI     = "the API server at https://api cannot be reached by the control plane's own address either"
	refusal   = klog + "got error running nodeup (will retry in 30s): kops-controller returned status code 403\n"
	oldGate   = `E0801 12:00:00.000000 1 run.go:1] "command failed" err="unrecognized feature gate: Old"` + "\n"
	noLeases  = "F0801 12:00:00.000000 1 a.go:1] Error creating leases: no storage\n"
	noImage   = `level=error msg="failed to pull and unpack image \"a.example/%s:1\": gone"` + "\n"
)

var (
	chatter = strings.Repeat("I0801 12:00:00.000000 1 a.go:1] working\n", 30)
	later   = strings.NewReplacer(" 12:00:", " 12:05:").Replace
)

func TestTheDumpIsReadInBootOrder(t *testing.T) {
	const crashing = "pod kube-system/p-1 is waiting: CrashLoopBackOff: back-off"
	noNode := every(60, 600, "E", `"Unable to register node with API server" err="dial tcp: connection refused"`)
	for name, c := range map[string]struct {
		symptom string
		dump    files
		// want matches "RULE FILE:LINE: summary".
		want string
	}{
		"a machine that never joined is named by its address": {missing, files{"192.0.2.2/kubelet.log": "started\n" + oldGate}, `^component-config 192.0.2.2/kubelet.log:2: kubelet .*Old`},
		"an earlier stage comes first":                        {missing, files{"192.0.2.2/kubelet.log": oldGate, "192.0.2.2/kops-configuration.log": task("File/a", "no")}, `^nodeup-failed `},
		"a stage that succeeded":                              {missing, files{"192.0.2.2/kops-configuration.log": refusal + "success"}, `^node-not-joined `},
		"a program that recovered":                            {missing, files{"192.0.2.2/kubelet.log": oldGate + later(chatter)}, `^node-not-joined `},
		"a program that fails at each restart":                {missing, files{"192.0.2.2/kubelet.log": oldGate + chatter + later(oldGate+chatter)}, `^component-config `},
		"another machine's failure":                           {missing, files{"i-3/kubelet.log": oldGate}, `^node-not-joined `},
		"an image that the boot does not need":                {missing, files{"192.0.2.2/containerd.log": fmt.Sprintf(noImage, "proxy")}, `^node-not-joined `},
		"a download that the boot script repeated":            {missing, files{"192.0.2.2/cloud-init-output.log": "curl: (28) timed out\n== Running nodeup ==\n", "192.0.2.2/kubelet.log": oldGate}, `^component-config `},
		"only the journal":                                    {missing, files{"192.0.2.2/journal.log": "h snapd[1]: error: no store\nh kubelet[2]: " + oldGate}, `^component-config \S+/journal.log:2`},
		"what else fails on a machine":                        {missing, files{"192.0.2.2/journal.log": "h snapd[1]: error: no store\n", "192.0.2.2/kern.log": "Out of memory: Killed process 1 (dd)"}, `^node-not-joined `},
		"a console's failed units":                            {missing, files{"diagnostics/console/i-2.log": "[FAILED] Failed to mount /snap.\n[ 2.5] Error: Driver 'a' is already registered\n"}, `^node-not-joined `},
		"an image that a test pulls":                          {"node i-3 is not ready (Ready=False)", files{"i-3/containerd.log": fmt.Sprintf(noImage, "invalid"), "i-3/kubelet.log": oldGate}, `^component-config `},
		"an etcd that follows":                                {noAPI, files{"192.0.2.1/etcd.log": klog + "unexpected error running etcd cluster reconciliation loop: no leader\n" + klog + "we are not leader"}, `^api-down `},
		"only the console":                                    {missing, files{"diagnostics/console/i-2.log": "[ 9.1] cloud-init[7]: == Failed to download https://a/nodeup ==\n"}, `^node-asset diagnostics/console/i-2.log:1`},
		"the end of a large log":                              {missing, files{"192.0.2.2/kubelet.log": strings.Repeat(chatter, 3000) + oldGate}, `^component-config \S+:90001:`},
		"a kubelet that started at its second try":            {missing, files{"192.0.2.2/kubelet.log": oldGate + klog + `"Started kubelet"`}, `^node-not-joined `},
		"a kubelet that waits for the network":                {missing, files{"192.0.2.2/kubelet.log": every(60, 600, "E", "network is not ready: NetworkPluginNotReady")}, `^node-not-joined `},
		"a kubelet that cannot register":                      {missing, files{"192.0.2.2/kubelet.log": noNode}, `^node-unregistered `},
		"a kubelet that waits for its own API server":         {noAPI, files{"192.0.2.1/kubelet.log": noNode, "192.0.2.1/kube-apiserver.log": noLeases}, `^component-failed \S+/kube-apiserver.log`},
		"kops-controller knows why": {missing, files{
			"192.0.2.2/kops-configuration.log":                               refusal,
			"cluster-info/kube-system/kops-controller-a/kops-controller.log": klog + "bootstrap 192.0.2.2:9 verify err: wrong role\n" + chatter,
		}, `^bootstrap-refused .*wrong role`},
		"the cloud controller": {missing, files{
			"cluster-info/kube-system/aws-cloud-controller-manager-a/m.log": "F0801 12:00:00.000000 1 a.go:1] " + aws("EC2: DescribeInstances", "403", "api error UnauthorizedOperation: no"),
		}, `^permission-denied .*of Pod kube-system/aws-cloud-controller-manager-a`},
		"etcd before the API server": {noAPI, files{"192.0.2.1/etcd.log": klog + `Error attaching volume "v": taken`, "192.0.2.1/kube-apiserver.log": noLeases}, `^etcd-volume `},
		"workers wait for the API":   {noAPI, files{"192.0.2.2/kops-configuration.log": refusal, "192.0.2.1/kube-apiserver.log": noLeases + "Serving securely on [::]:443"}, `^api-down `},
		"the API server's image":     {noAPI, files{"192.0.2.1/containerd.log": fmt.Sprintf(noImage, "kube-apiserver")}, `^image-pull `},
		"a pod's previous log":       {crashing, files{"cluster-info/kube-system/p-1/c.log": "", "cluster-info/kube-system/p-1/c.previous.log": "level=fatal msg=\"no device\""}, `^component-failed \S+previous.log:1: .*no device`},
		"a log with no error":        {crashing, files{"cluster-info/kube-system/p-1/c.log": "", "cluster-info/kube-system/p-1/c.previous.log": "hello\nbye\n\n"}, `^component-failed \S+:2: .*ends with bye`},
		"another pod's image":        {`pod kube-system/p-1 is waiting: ErrImagePull: "a.example/p:1"`, files{"i-3/containerd.log": fmt.Sprintf(noImage+noImage, "other", "p")}, `^image-pull \S+:2: `},
		"a group that cannot launch": {`InstanceGroup "g" did not have enough nodes 0 vs 1`, files{"diagnostics/scaling-activities.txt": "g Failed: " + samples["capacity"][0]}, `^capacity `},
	} {
		c.dump["toolbox-dump.yaml"], c.dump["steps.json"] = instances, failedUp("the cluster is not ready: gave up after 1s\n  "+c.symptom)
		top := c.dump.diagnose(t).Findings[0]
		if got := fmt.Sprintf("%s %s: %s", top.Rule, top.Sources[0], top.Summary); !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("%s: got %s", name, got)
		}
		if isRoot := searches[top.Rule] == nil; isRoot && searches[top.Effects[len(top.Effects)-1].Rule] == nil {
			t.Errorf("%s: the effects do not end in the symptom: %+v", name, top.Effects)
		}
	}
}

func TestAnEarlierRunsDumpIsNotRead(t *testing.T) {
	job := fstest.MapFS{
		"artifacts/steps.json":            {Data: []byte(failedUp(missing))},
		"artifacts/192.0.2.9/kubelet.log": {Data: []byte(oldGate), ModTime: time.Now()},
	}
	for _, want := range []string{"component-config", "node-not-joined"} {
		if d, err := diagnoseJob(t, job); err != nil || d.Findings[0].Rule != want {
			t.Errorf("got %+v, %v, want %s", d, err, want)
		}
		job["artifacts/192.0.2.9/kubelet.log"].ModTime = time.Now().Add(-2 * time.Hour)
	}
}

func TestUpstreamsDumpHasARootCauseToo(t *testing.T) {
	d := files{
		"build-log.txt":               `Machine i-2 machine "i-2" has not yet joined cluster`,
		"artifacts/toolbox-dump.yaml": instances, "artifacts/192.0.2.2/kubelet.log": oldGate,
	}.diagnose(t)
	if len(d.Findings) != 1 || d.Findings[0].Rule != "component-config" {
		t.Errorf("got %+v", d)
	}
}

func TestALogGivesBackTheFindingThatItEndsWith(t *testing.T) {
	want := files{"toolbox-dump.yaml": instances, "steps.json": failedUp(missing), "192.0.2.2/kubelet.log": oldGate}.diagnose(t).Findings[0]
	for name, format := range logFormats {
		got := diagnoseText(t, format("Error: "+missing+"\n\nCause: "+want.String()+"\n")).Findings
		same := func(a, b Effect) bool { return a.Summary == b.Summary }
		if len(got) != 1 || !slices.EqualFunc(got[0].Effects, want.Effects, same) ||
			!cmp.Equal([]string{got[0].Rule, got[0].Summary, string(got[0].Blame), got[0].Next}, []string{want.Rule, want.Summary, string(want.Blame), want.Next}) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func diagnoseJob(t *testing.T, job fs.FS) (Diagnosis, error) {
	artifacts, err := fs.Sub(job, "artifacts")
	if err != nil {
		t.Fatal(err)
	}
	return Run(t.Context(), runfiles.Run{Job: job, Artifacts: artifacts, IsJob: true})
}
