package diagnose

import (
	"regexp"
	"strings"
	"testing"
)

const klog = "W0801 12:00:00.000000      10 demo.go:1] "

func task(name, cause string) string {
	return klog + `error running task "` + name + `" (5m0s remaining to succeed): ` + cause + "\n"
}

func aws(operation, status, answer string) string {
	return "operation error " + operation + ", https response error StatusCode: " + status + ", RequestID: r-1, " + answer
}

// judged are made-up logs. want matches the top finding, as "RULE/BLAME: summary Next: step".
var judged = []struct{ log, want string }{
	{task("Subnet/a", aws("EC2: CreateSubnet", "403", "api error UnauthorizedOperation: no")), `^permission-denied/harness: .* call EC2 CreateSubnet .*for Subnet/a`},
	{task("Role/a", aws("IAM: CreateRole", "409", "LimitExceeded: too many")), `^quota/cloud: .*LimitExceeded`},
	{task("Queue/a", aws("SQS: CreateQueue", "400", "api error NeverSeen: it is odd")) + task("Queue/b", aws("SQS: CreateQueue", "400", "api error NeverSeen: it is odd")),
		`^cloud-error/unknown: AWS refused SQS CreateQueue \(NeverSeen\), for Queue/a and Queue/b: it is odd\.`},
	{"Error: " + aws("EC2: RunInstances", "500", "api error InternalError: oops"), `^cloud-outage/cloud`},
	{"Error: " + aws("EC2: RunInstances", "401", "api error OptInRequired: accept the terms"), `^service-disabled/harness`},
	{"Error: " + aws("EC2: DescribeInstanceTypes", "400", "api error InvalidInstanceType: no [m9.tiny]"), `^invalid-spec/harness: .*m9.tiny.* Next: Change --node-size`},
	{"Error: error reading cluster configuration: s3://kept/a/config: " + aws("S3: HeadBucket", "404", "NotFound: "), `^store-missing/harness: .*s3://kept .* correct KOPS_STATE_STORE\.`},
	{"Error: operation error EC2: DescribeVpcs, request send failed, dial tcp: lookup ec2.nowhere: no such host", `^program-failed/unknown: .*EC2 DescribeVpcs.*no such host`},
	{task("Address/a", "googleapi: Error 403: Required 'compute.addresses.create' permission, forbidden"), `^permission-denied/harness: .*compute.addresses.create, for Address/a`},
	{task("Disk/a", "googleapi: Error 403: Too many disks, quotaExceeded"), `^quota/cloud`},
	{"Error: googleapi: Error 403: Compute Engine API has not been used, accessNotConfigured", `^service-disabled/`},
	{"Error: googleapi: Error 404: The specified bucket does not exist., notFound", `^store-missing/`},
	{"Error: scaling: PUT https://azure.example/s/1/sets/a\nRESPONSE 409: 409 Conflict\nERROR CODE: ZonalAllocationFailed", `^capacity/cloud: .*ZonalAllocationFailed`},
	{"Error: scaling: PUT https://azure.example/s/1/sets/a\nRESPONSE 403: 403 Forbidden\nERROR CODE: AuthorizationFailed", `^permission-denied/harness: .*PUT sets/a`},
	{`Error: POST https://do.example/v2/droplets: 422 (request "r") this will exceed your droplet limit`, `^quota/cloud: .*droplet limit`},
	{`Error: POST https://do.example/v2/droplets: 422 (request "r") You specified an invalid image`, `^invalid-spec/harness: .* Next: Change --image`},
	{`Error: spec.kubeProxy.proxyMode: Forbidden: not with this network`, `^invalid-spec/harness: .* Next: Change spec.kubeProxy.proxyMode, with --set`},
	{"+ kops create cluster --sise=1\nError: unknown flag: --sise", `^bad-flag/harness: kops create .* Next: Correct or remove --sise in --create-args`},
	{`F0801 12:00:00.000000 1 m.go:1] failed to get a "small" from boskos: resources not found`, `^boskos/harness: .*no free resource of type small`},
	{`F0801 12:00:00.000000 1 m.go:1] failed to get a "small" from boskos: dial tcp: refused`, `^boskos/harness: .* Next: Check that Boskos is up`},
	{task("Keypair/ca", "it is odd"), `^task-failing/unknown: kops could not complete Keypair/ca: it is odd\.`},
	{"volume:v-1\terror deleting resources, will retry: it is odd", `^deletion-refused/cloud: kops could not delete volume:v-1: it is odd`},
	{"Error: saving a.yaml: open a.yaml: permission denied", `^program-failed/harness: .*saving a.yaml`},
	{"Error: tuning the piano: it is flat", `^unknown/unknown: A program failed: tuning the piano: it is flat\.`},
	{"Error: exit status 255", `^unknown/unknown: .*not why: exit status 255`},
	{"panic: no oars\n\ngoroutine 1 [running]:\nk8s.io/kops/pkg/boat.Row(0x0)\n\t/src/boat.go:7 +0x1", `^panic/cluster: k8s.io/kops panicked in boat.Row at boat.go:7: no oars`},
	{"cmd/a/main.go:8:2: \"os\" imported and not used\nmake: *** [Makefile:3: a] Error 1", `^build-failed/.* at cmd/a/main.go:8:2: "os" imported`},
	{"make: *** [Makefile:3: images] Error 2", `^build-failed/.*make could not build images`},
	{"│ Error: creating VPC: " + aws("EC2: CreateVpc", "400", "api error VpcLimitExceeded: no more") + "\n│ \n│   with aws_vpc.a,\n╵", `^quota/cloud: .*for aws_vpc.a`},
	{"│ Error: Invalid reference\n│ \n│   on k.tf line 2:\n│ \n│ No such thing.\n╵", `^terraform-failed/.*at k.tf:2: Invalid reference: No such thing`},
	{"+ grep 'read-only file system' a.log\ne2e.sh: line 2: yq: command not found\n+ EXIT_VALUE=127", `^program-missing/harness: The command yq`},
	{"+ make test\n+ EXIT_VALUE=137", `^program-killed/harness: The command make test`},
	{"Summarizing 1 Failure:\n  [Panic!] Boats [It] float", `^tests-failed/test: 1 test panicked: Boats`},
	{"Summarizing 1 Failure:\n  [FAIL] [SynchronizedBeforeSuite] \n  /e.go:1", `^suite-setup-failed/cluster`},
	{"  [FAILED] Unexpected error:\n  <*errors.errorString | 0x1>: \n  it sank\n  {\n  s: \"it sank\",\n  }\n  occurred", `^tests-failed/test: A test failed: Unexpected error: it sank\. `},
	{"Ran 0 of 70 Specs in 0.1 seconds\nSUCCESS! -- 0 Passed\nTest Suite Passed", `^no-tests/harness: .*0 of 70`},
	{`InstanceGroup "g" did not have enough nodes 0 vs 2`, `^group-short/cloud: .* g .*0 vs 2`},
	{`control-plane node "n" is missing kube-scheduler pod`, `^control-plane-unhealthy/cluster: .*n is missing kube-scheduler pod`},
	{"VALIDATION ERRORS\nWidget\tw\tis odd", `^validation-failed/cluster: .*Widget w: is odd`},
	{klog + "unexpected error during validation: error listing nodes: Unauthorized", `^api-down/.*Unauthorized`},
	{`error when evicting pods/"q-1" -n "mail" (will retry after 5s): the budget is used up`, `^drain-blocked/cluster: .*mail/q-1`},
	{"== Failed to download https://a.example/nodeup using wget ==", `^node-asset/harness: .*https://a.example/nodeup`},
	{klog + `got error running nodeup (will retry in 30s): adding asset: unexpected response from "https://a.example/kubelet": HTTP 404`, `^node-asset/harness: .*https://a.example/kubelet.*404`},
	{klog + `got error running nodeup (will retry in 30s): unsupported distro "toy-1"`, `^unsupported-image/harness: .*toy-1.* Next: Change --image`},
	{"Aug 01 12:00:00 h nodeup[1]: " + task("Package/nfs", "no such package"), `^nodeup-failed/cluster: .*at Package/nfs: no such package`},
	{"Aug 01 12:00:00 h kubelet[1]: Error: unknown flag: --old", `^component-config/cluster: kubelet refuses the flag --old`},
	{`E0801 12:00:00.000000 1 run.go:1] "command failed" err="no cgroup v1"`, `^component-failed/cluster: A component of the cluster exits: no cgroup v1`},
	{`Warning Failed kubelet Failed to pull image "a.example/b:1": denied`, `^image-pull/cluster: The image a.example/b:1 .*denied`},
	{klog + "waiting for volumes\n" + klog + `Error attaching volume "v-1": taken`, `^etcd-volume/cloud: .*v-1: taken`},
	{klog + "waiting for volumes", `^etcd-volume/cluster: .*still waiting`},
	{klog + "insufficient peers in our gossip group to build a cluster of size 3", `^etcd-failed/cluster: .*size 3`},
	{klog + "bootstrap 192.0.2.4:80 callback challenge failed: no route", `^bootstrap-refused/cluster: .*192.0.2.4: callback challenge failed: no route`},
	{"Error: googleapi: Error 403: Rate Limit Exceeded", `^throttling/`},
	{"kubelet.service: Failed at step EXEC spawning /bin/kubelet: Exec format error", `^component-failed/cluster: kubelet exits: .*Exec format error`},
	{"Error: reading the ACL of a bucket: googleapi: Error 403: No., forbidden", `^permission-denied/.*reading the ACL of a bucket: No`},
	{"Error: operation error SQS: TagQueue, 1 validation error(s) found.\n- missing required field, Tags.", `missing required field, Tags`},
	{"RESPONSE Status: 403 No signature.\n   Date: [today]\n   X-Ms-Error-Code: [AuthenticationFailed]", `^credentials/.*AuthenticationFailed.*No signature`},
	{"ERROR: logging before flag.Parse: " + klog + "hello\npanic: no oars", `^panic/`},
	{"{ failed [FAILED] it sank\nIn [It] at: b.go:1", `^tests-failed/.*it sank`},
	{"Error: init failed to download kops from url: https://a.example/kops returned 404", `^download/.*https://a.example/kops returned 404`},
	{"The connection to the server a:443 was refused", `^unknown/.*a:443 was refused`},
	{task("Role/a", "it is very odd") + "Error: deadline exceeded executing task Role/a. Example error: it is v", `it is very odd`},
	{task("Role/a", "") + "operation error IAM: GetRole, https response error StatusCode: 400, RequestID: r,\napi error Odd: it is:\nvery odd", `\(Odd\).*it is: very odd`},
	{`Invalid value: "a/b": could not find the image`, `^invalid-spec/.* Next: Change --image`},
	{`Error: failed to get kubectl package from published releases: failed to get latest release name: exec: "gsutil": executable file not found in $PATH`, `^program-missing/`},
	{"this Go is too old\nmake: *** [Makefile:3: images] Error 2", `images \(status 2\): this Go is too old`},
	{`Error: leasing "small" from Boskos at http://boskos:80: gave up after 5m0s: 404 Not Found: Acquire failed: no available resource small, try again later.`, `^boskos/harness: .*no free resource of type small`},
	{"+ [[ 1 -ne 0 ]]\n+ echo 'a node is old'\na node is old\n+ echo 'n-1 v1.33'\nn-1 v1.33\n+ exit 1\n+ kops-finish\n+ EXIT_VALUE=1", `^script-failed/test: The script gave up: a node is old`},
	{`Invalid value: "a/b": no image`, `Next: .*--zones`},
	{"kernel: Out of memory: Killed process 9 (kube-apiserver)", `^out-of-memory/cluster: .*kube-apiserver`},
}

func TestEachShapeIsJudged(t *testing.T) {
	for _, c := range judged {
		got := "nothing"
		if findings := diagnoseText(t, c.log).Findings; len(findings) > 0 {
			got = findings[0].Rule + "/" + string(findings[0].Blame) + ": " + findings[0].Summary + " Next: " + findings[0].Next
		}
		if !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("%q:\ngot  %s\nwant %s", c.log, got, c.want)
		}
	}
}

func verb(process, text string) string {
	return "I0801 12:00:00.000000 " + process + " log.go:1] " + text + "\n"
}

func TestTheFirstFailureThatNeverClearedIsTheCause(t *testing.T) {
	const (
		round, allDone = "Tasks: 1 done / 3 total; 2 can run\n", "Tasks: 3 done / 3 total; 0 can run\n"
		table, ready   = "INSTANCE GROUPS\nVALIDATION ERRORS\n", "Your cluster a is ready\n"
		notJoined      = "Machine\ti-1\tmachine \"i-1\" has not yet joined cluster\n"
		pending        = "Pod\tkube-system/p\tsystem-node-critical pod \"p\" is pending\n"
		badFlag        = "Error: unknown flag: --a\n"
		blocked        = "vpc:v-1\tstill has dependencies, will retry\n"
		failedTest     = "Summarizing 1 Failure:\n  [FAIL] Boats [It] float\nRan 1 of 1 Specs in 1 seconds\nTest Suite Failed\n"
		emptySuite     = "Running Suite: a\nRan 0 of 0 Specs in 0 seconds\nSUCCESS! -- 0 Passed | 0 Failed\n"
		passedSuite    = "Running Suite: b\nRan 2 of 2 Specs in 1 seconds\nSUCCESS! -- 2 Passed | 0 Failed\n"
		prowTimeout    = "Process did not finish before 2h0m0s timeout\n"
	)
	odd, iam := task("A/a", "it is odd"), task("Group/g", "Invalid IAM Instance Profile name")
	denied := task("A/a", aws("EC2: AttachInternetGateway", "403", "api error UnauthorizedOperation: You are not authorized to perform this operation."))
	const halfMade = "Field cannot be changed: VPC"
	for name, c := range map[string]struct{ log, want string }{
		"a denial leaves a task half done": {round + denied + round + task("A/a", halfMade), "permission-denied"},
		"and kops gives up on it":          {denied + task("A/a", halfMade) + "Error: deadline exceeded executing task A/a. Example error: " + halfMade + "\n", "permission-denied"},
		"a denial gives way to a quota":    {round + denied + round + task("A/a", samples["quota"][0]), "quota"},
		"a task passes":                    {round + odd + allDone + badFlag, "bad-flag"},
		"a task is absent from a round":    {round + odd + round + task("B/b", samples["quota"][0]), "quota"},
		"the log ends in a round":          {round + odd + round, "task-failing"},
		"a usual retry is second":          {round + iam + odd, "task-failing iam-propagation"},
		"a timeout points to the retry":    {round + odd + prowTimeout, "task-failing deadline"},
		"only the last table counts":       {table + notJoined + table + pending, "pod-pending"},
		"rows are ranked":                  {table + pending + notJoined + "Error: validation failed: wait time exceeded during validation\n", "node-not-joined pod-pending not-ready-in-time"},
		"a cause goes before its symptom":  {table + notJoined + "\nkubelet[1]: " + badFlag, "component-config node-not-joined"},
		"the cluster becomes ready":        {"Error: harmless\n" + table + notJoined + ready, ""},
		"a roll validates":                 {`Cluster did not pass validation, will retry in "30s": machine "i-1" has not yet joined cluster.` + "\nCluster validated.\n", ""},
		"an eviction passes":               {`error when evicting pods/"p" -n "a" (will retry after 5s): no` + "\npod/p evicted\n", ""},
		"the clean-up before Up":           {"+ kops delete cluster\nError: it is gone\n+ kops create cluster\n" + badFlag, "bad-flag"},
		"no cluster to clean up":           {"Error: cluster not found \"a\"\n" + badFlag, "bad-flag"},
		"the teardown comes second":        {table + notJoined + "\n+ kops toolbox dump\n" + "Error: " + samples["quota"][0] + "\n", "node-not-joined quota"},
		"a deletion clears only itself":    {odd + blocked + "Deleted cluster: \"a\"\nError: exit status 1\n", "task-failing"},
		"only the teardown fails":          {ready + "Test Suite Passed\n+ kops delete cluster\n" + blocked + "Error: exit status 1\n", "deletion-blocked"},
		"tests print errors on purpose":    {"Running Suite: a\n" + badFlag + samples["kubelet-certificate"][0] + "\npanic: in a pod\n" + failedTest, "tests-failed"},
		"a reason names a deeper cause":    {"Running Suite: a\n  [FAILED] " + samples["kubelet-certificate"][0] + "\n" + failedTest, "kubelet-certificate tests-failed"},
		"a flaky test passes":              {"  [FAILED] once\n↺ [FLAKEY TEST - TOOK 2 ATTEMPTS TO PASS]\nRan 1 of 1 Specs in 1 seconds\nTest Suite Passed\n", ""},
		"the suite's limit":                {failedTest + "FAIL! - Suite Timeout Elapsed\n", "suite-timeout tests-failed"},
		"a kubelet restarts":               {"kubelet[1]: " + badFlag + "kubelet[2]: Successfully registered node\nkubelet[2]: failed to sync: no\n", ""},
		"another program starts":           {"kubelet[1]: " + badFlag + "containerd[2]: containerd successfully booted\n", "component-config"},
		"a verb passes":                    {verb("7", "Test: started") + badFlag + verb("7", "Test: passed in 1s"), ""},
		"Down finishes after a signal":     {verb("7", "Down: started") + klog + "interrupted by SIGTERM; stopping\n" + verb("7", "Down: passed in 1s"), "aborted"},
		"a call is killed":                 {verb("7", "Up: started") + odd + verb("8", "Down: started") + verb("8", "Down: passed in 1s"), "killed task-failing"},
		"the deployer has the last word":   {verb("7", "Up: started") + notJoined + "Cause: Deep.\n  Rule:     of-a-later-release\n  Led to:   Shallow.\n", "of-a-later-release"},
		"kops drains a node":               {`error when evicting pod "p" from terminating namespace "a" (will retry after 5s): no` + "\n" + klog + "deleting node \"n\" from kubernetes\n", ""},
		"a script ignores an error":        {"+ kubectl delete ns a\nError: it is gone\n+ true\n+ kubectl wait\nerror: timed out waiting for the condition\n+ EXIT_VALUE=1\n", "unknown"},
		"the job exits 0":                  {"+ kops get\nError: odd\n+ EXIT_VALUE=0\nrunner.sh: line 9: kill: no such process\n", ""},
		"the job exits 0 with its cluster": {"+ kops delete cluster\n" + blocked + "+ EXIT_VALUE=0\n", "deletion-blocked"},
		"a later job clears nothing":       {badFlag + "+ EXIT_VALUE=1\n+ kops create cluster\n" + ready, "bad-flag"},
		"the dump's errors":                {"+ kops toolbox dump\nError: no previous container\n+ kops delete cluster\n" + blocked, "deletion-blocked"},
		"warnings and retries of a script": {"bash: warning: setlocale: no\ncurl: (22) 503\n" + badFlag, "bad-flag program-failed"},
		"the log ends in the suite":        {"Running Suite: a\nerror: Unauthorized\n", "suite-unfinished"},
		"the suite is killed":              {"Running Suite: a\nF0801 12:00:00.000000 1 t.go:1] failed to run ginkgo tester: signal: killed\n", "program-killed"},
		"a process of the suite is lost":   {"Running Suite: a\nGinkgo timed out waiting for all parallel procs to report back\n", "suite-crashed"},
		"a test expects an error":          {"Running Suite: a\n  Unexpected error: none\nRan 1 of 1 Specs in 1 seconds\nSUCCESS! -- 1 Passed\nTest Suite Passed\n", ""},
		"no test runs after a bad set-up":  {"Summarizing 1 Failure:\n  [FAIL] [BeforeSuite] \nRan 0 of 9 Specs in 1 seconds\n", "suite-setup-failed"},
		"the limit is one of two reasons":  {"Summarizing 1 Failure:\n  [TIMEDOUT] Boats [It] float\nFAIL! - Interrupted by Other Ginkgo Process, Suite Timeout Elapsed\n", "suite-timeout tests-failed"},
		"one suite of a launch is empty":   {emptySuite + passedSuite + emptySuite + "Ginkgo ran 3 suites in 1s\n", ""},
		"one launch is empty":              {emptySuite + "Ginkgo ran 1 suite in 1s\n" + passedSuite + "Ginkgo ran 1 suite in 1s\n", "no-tests"},
		"a condition that is as it should": {"node n1 has condition DiskPressure=False (Fine)\n", ""},
	} {
		var got []string
		for _, f := range diagnoseText(t, c.log).Findings {
			got = append(got, f.Rule)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
