package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/kubetest2kops/kubetest2-kops/internal/runfiles"
)

// at returns a line of klog that was written the given number of seconds after noon.
func at(level string, seconds int, text string) string {
	return fmt.Sprintf("%s0801 12:%02d:%02d.000000 10 demo.go:1] %s\n", level, seconds/60, seconds%60, text)
}

func every(step, until int, level, text string) (log string) {
	for seconds := step; seconds <= until; seconds += step {
		log += at(level, seconds, text)
	}
	return log
}

func newestFirst(log string) string {
	lines := slices.Collect(strings.Lines(log))
	slices.Reverse(lines)
	return strings.Join(lines, "")
}

func TestWholeLogsAreJudgedByHowTheyEnd(t *testing.T) {
	const (
		registered   = `"Successfully registered node" node="n-1"`
		unregistered = `"Unable to register node with API server" err="Unauthorized" node="n-1"`
		noPull       = `"PullImage from image service failed" err="failed to pull and unpack image \"a.example/b:1\": not found" image="a.example/b:1"`
		crashing     = `"Error syncing pod, skipping" err="failed to \"StartContainer\" for \"mill\" with CrashLoopBackOff: \"back-off 5m0s restarting failed container=mill pod=mill-1_kube-system(1)\"" pod="kube-system/mill-1"`
		noLogin      = "while getting AWS credentials NoCredentialProviders: no valid providers in chain"
		noLeases     = "Error creating leases: error creating storage factory: context deadline exceeded"
		noEtcd       = `grpc: addrConn.createTransport failed to connect to {Addr: "127.0.0.1:4001", }. Err: connection error: desc = "transport: %s"`
		suite        = "Running Suite: Boats\nWill run 2 of 9 specs\n"
	)
	serving := every(30, 1200, "I", `"SyncLoop (PLEG): event for pod"`)
	for name, c := range map[string]struct{ log, want string }{
		"a suite without its launcher": {suite + "Ran 2 of 9 Specs in 3.0 seconds\nSUCCESS! -- 2 Passed | 0 Failed | 0 Pending | 7 Skipped\nPASS\n", `^nothing$`},
		"a dry run":                    {suite + "Ran 2 of 9 Specs in 0.001 seconds\nSUCCESS! -- 0 Passed | 0 Failed | 0 Pending | 7 Skipped\nTest Suite Passed\n", `^no-tests/harness`},
		"the function that runs a suite": {
			"Summarizing 1 Failure:\n  [FAIL] Boats [It] float\n\nRan 2 of 9 Specs in 3.0 seconds\nFAIL! -- 1 Passed | 1 Failed | 0 Pending | 7 Skipped\n--- FAIL: TestE2E (3.01s)\n",
			`^tests-failed/test: 1 test failed: Boats`,
		},
		"a flake of Ginkgo 1": {
			"Summarizing 3 Failures:\n\n[Fail] Boats [It] row \n\n[Fail] Boats [It] float \n\n[Fail] Boats [It] float \n\nRan 2 of 9 Specs in 3.0 seconds\nFAIL! -- 1 Passed | 1 Failed | 1 Flaked | 0 Pending | 7 Skipped\n",
			`^tests-failed/test: 1 test failed: Boats \[It\] float`,
		},
		"a failing JUnit file": {`<?xml version="1.0"?><testsuite><testcase name="floats"><failure>it sank</failure></testcase></testsuite>`, `^tests-failed/test: .*floats`},
		"a passing JUnit file": {"<testsuite>\n<testcase name=\"floats\"><system-out>\nError: it leaks\n</system-out></testcase></testsuite>", `^nothing$`},
		"a load test": {
			"E0801 12:00:00.000000 1 clusterloader.go:1]   Test: load.yaml\nE0801 12:00:00.000000 1 clusterloader.go:2]   Status: Fail\n" +
				"E0801 12:00:00.000000 1 clusterloader.go:3]   Errors: [pods start too slowly]\nF0801 12:01:00.000000 1 clusterloader.go:4] 1 tests have failed!\n",
			`^tests-failed/test: .*pods start too slowly`,
		},
		"system pods before a suite": {"Aug  1 12:00:00.000: FAIL: Error waiting for all pods to be running and ready: 1 / 9 pods are NOT in RUNNING state", `^suite-setup-failed/cluster`},
		"a field that kops lacks":    {"Error: field spec.oars not found in *Cluster\nError: exit status 1", `^invalid-spec/harness: .*spec.oars.* Next: .*--set`},
		"a refused add-on": {
			at("I", 0, `Applying update from "s3://a/b/addons/oars/v1.yaml"`) + `The DaemonSet "oars" is invalid: spec.selector: Invalid value: "x": field is immutable` +
				"\nError: error updating \"oars\": error applying update from \"oars/v1.yaml\": error running kubectl\n",
			`^addon-refused/cluster: .*immutable`,
		},
		"an object that is never ready": {every(300, 900, "I", `status.conditions indicates object Widget:oars is not ready: {"reason":"Bent"}`), `^component-stuck/cluster: .*Bent`},
		"a pod's last word":             {"level=info msg=\"Cilium 1.16.0 go version go1.22.0 linux/amd64\" subsys=daemon\nlevel=fatal msg=\"no oars\" subsys=daemon", `^component-failed/cluster: .*no oars.* Next: \w`},

		"an error that has cleared":            {at("E", 0, unregistered) + at("E", 5, unregistered) + at("I", 9, registered) + serving, `^nothing$`},
		"the same with the newest line first":  {newestFirst(at("E", 0, unregistered) + at("E", 5, unregistered) + at("I", 9, registered) + serving), `^nothing$`},
		"an error that recurs to the end":      {every(60, 900, "E", unregistered), `^node-unregistered/cluster: .*Unauthorized`},
		"a late error with the newest first":   {newestFirst(every(30, 300, "I", "waiting") + at("E", 400, unregistered) + at("E", 600, unregistered)), `^node-unregistered/`},
		"an error until the caches are full":   {every(2, 10, "E", `"Failed to watch" err="connection refused"`) + at("I", 11, `"Caches are synced"`), `^nothing$`},
		"an entry point's error":               {"init.sh: cannot write a.conf: read-only file system\n" + every(1, 30, "I", "serving"), `^nothing$`},
		"a pull that failed long ago":          {at("E", 0, noPull) + at("E", 10, noPull) + serving, `^nothing$`},
		"a known error before a recurring one": {at("I", 0, registered) + at("E", 5, noLogin) + every(300, 1200, "E", crashing), `^pod-crash-loop/cluster: .*mill`},
		"a value of several lines":             {at("E", 0, `"command failed" err=<`) + "\tfailed to validate kubelet flags: no oars\n\tat all\n >\n", `^component-\w+/cluster: .*no oars`},
		"keys in quotes":                       {at("E", 0, `"msg"="unable to create server" "error"="reading the CA: no such file"`), `: .*unable to create server: reading the CA: no such file`},
		"an etcd that is absent":               {at("W", 0, fmt.Sprintf(noEtcd, "dial tcp: connection refused")) + at("F", 20, noLeases), `^etcd-unreachable/cluster: .*connection refused`},
		"an etcd that refuses":                 {at("W", 0, fmt.Sprintf(noEtcd, "tls: expired certificate")) + at("F", 20, noLeases), `^etcd-unreachable/cluster: .*expired certificate`},
		"a journal with its header":            {"-- Logs begin at Sat 2026-08-01 11:00:00 UTC. --\n" + newestFirst(every(30, 300, "I", "waiting")+every(200, 600, "E", unregistered)), `^node-unregistered/`},
		"a file of kops that is named kubelet": {"I0801 12:00:00.000000 1 kubelet.go:1] Cloud Provider: aws\nError: no oars", `^unknown/unknown: A program failed`},
		"a unit that is killed":                {at("E", 0, "a limit is exceeded") + "kubelet.service: Main process exited, code=killed, status=9/KILL", `kubelet exits: code=killed`},
		"controllers that cannot start":        {at("I", 0, "successfully acquired lease") + serving + at("E", 1201, `"Error starting controllers" err="no range"`), `^component-failed/.*no range`},
		"an add-on that is never applied":      {every(60, 1800, "W", "error from apply on DaemonSet oars: field is immutable"), `^component-stuck/.*immutable`},
		"a suite that is stopped":              {suite + "FAIL! - Interrupted by User -- 1 Passed | 0 Failed | 0 Pending | 8 Skipped\nTest Suite Failed", `^suite-unfinished/.*Interrupted by User`},
		"a job that prints a pod's log":        {task("Role/a", "it is odd") + at("I", 1, "Caches are synced") + "Error: exit status 1", `^task-failing/`},
		"a script that goes on":                {strings.Repeat(at("I", 1, "next")+"sh: tput: not found\n"+strings.Repeat("a page\n", 20), 3), `^nothing$`},
		"a namespace that is being deleted":    {every(1, 20, "I", "bound") + every(21, 42, "E", `events "a" is forbidden: the namespace is being terminated`), `^nothing$`},
		"pods that are gone":                   {every(30, 600, "E", `pods "a" is forbidden: User "system:node:n" cannot get it: no relationship found between node 'n' and this object`), `^nothing$`},
		"a pattern that Ginkgo cannot compile": {
			"panic: no ]\n\ngoroutine 1 [running]:\nregexp.MustCompile(0x0)\n\t/regexp.go:1 +0x1\ngithub.com/onsi/ginkgo/v2/internal.Focus(0x0)\n\t/focus.go:1 +0x1", `^panic/harness: .*ginkgo`,
		},
		"a script that make cannot run": {"make: ./row.sh: Permission denied\nmake: *** [Makefile:3: row] Error 127", `^program-failed/harness: .*row.sh`},
		"a suite without a kubeconfig":  {"  [FAILED] Error loading client: no such file\n  In [SynchronizedBeforeSuite] at: e2e.go:1", `^suite-setup-failed/harness`},
		"a probe's script in a journal": {
			"Aug 01 12:00:00 h kubelet[1]:   /bin/bash: line 3: kill: no such job\n" + every(300, 1200, "E", crashing), `^pod-crash-loop/`,
		},
		"a service that was not running": {"Stopping httpd: [FAILED]\nStarting httpd: [  OK  ]\n", `^nothing$`},
		"a step that is no test":         {"12:00:00 finish: boat/find_updates: FAIL: cancelled\n" + strings.Repeat("a page\n", 40), `^nothing$`},
		"a script that goes on twice":    {strings.Repeat("a.sh: 7: tput: not found\n"+strings.Repeat("a page\n", 90), 2), `^nothing$`},
		"a busy script after an error":   {at("I", 0, "start") + "curl: (7) Failed to connect\n" + strings.Repeat("a page\n", 120) + at("I", 9, "done"), `^nothing$`},
		"a poller that finds nothing":    {strings.Repeat("looking for work\nINFO queue: no work found\n", 20), `^nothing$`},
		"a server's last request":        {"CoreDNS-1.12.0\n" + strings.Repeat("[INFO] a query\n", 20) + "[ERROR] plugin/errors: 2 a.example. A: timeout\n", `^nothing$`},
		"a tool that only remarks":       {"+ tar -cf a.tar /a\ntar: Removing leading `/' from member names\n", `^nothing$`},
		"runs that end in one line":      {strings.Repeat("starting the mill\nconfig: no oars found\n", 3), `^component-stuck/cluster: .*no oars`},
		"a user without a role":          {`Error from server (Forbidden): pods is forbidden: User "ci" cannot list pods`, `^program-failed/harness`},
		"attempts that fail in two nodes": {
			"Summarizing 2 Failures:\n\n[Fail] Boats [BeforeEach] float \n\n[Fail] Boats [It] float \n\nFAIL! -- 1 Passed | 1 Failed | 0 Flaked | 0 Pending | 7 Skipped\n",
			`^tests-failed/test: 1 test failed`,
		},
		"a panic with a long stack": {
			at("I", 0, "starting") + "panic: no oars\n\ngoroutine 1 [running]:\n" + strings.Repeat("go.etcd.io/etcd/server.Row(0x0)\n\t/src/boat.go:7 +0x1\n", 150),
			`^panic/cluster: .*no oars`,
		},
	} {
		got := "nothing"
		if findings := diagnoseText(t, c.log).Findings; len(findings) > 0 {
			got = findings[0].Rule + "/" + string(findings[0].Blame) + ": " + findings[0].Summary + " Next: " + findings[0].Next
		}
		if !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, c.want)
		}
	}
}

// BenchmarkLargeDump explains a run in which none of 500 machines joined. No log shows why, so the search reads
// all that it may. Each log has 2 MB.
func BenchmarkLargeDump(b *testing.B) {
	healthy := []byte(strings.Repeat(at("I", 0, `"SyncLoop (PLEG): event for pod" pod="kube-system/mill-1" event={"Type":"ContainerStarted"}`), 16000))
	artifacts := fstest.MapFS{}
	instances, job := "instances:\n", "VALIDATION ERRORS\n"
	for i := range 500 {
		name, address := fmt.Sprint("i-", i), fmt.Sprintf("10.0.%d.%d", i/250, i%250+1)
		instances += fmt.Sprintf("- name: %s\n  publicAddresses: [%s]\n  roles: [node]\n", name, address)
		job += fmt.Sprintf("Machine\t%s\tmachine %q has not yet joined cluster\n", name, name)
		for _, stage := range bootStages {
			artifacts[address+"/"+stage.file] = &fstest.MapFile{Data: healthy}
		}
	}
	artifacts["toolbox-dump.yaml"] = &fstest.MapFile{Data: []byte(instances)}
	artifacts["build-log.txt"] = &fstest.MapFile{Data: []byte(job)}
	for b.Loop() {
		d, err := Run(b.Context(), runfiles.Run{Job: artifacts, Artifacts: artifacts, IsJob: true})
		if err != nil || len(d.Findings) == 0 || d.Findings[0].Rule != "node-not-joined" {
			b.Fatal(summaries(d.Findings), err)
		}
	}
}
