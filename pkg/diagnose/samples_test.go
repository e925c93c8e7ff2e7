package diagnose

import (
	"slices"
	"strings"
	"testing"
)

// samples has a log line for a rule, and a part of its summary.
var samples = map[string][2]string{
	"aborted":            {`{"msg":"Entrypoint received interrupt: terminated"}`, "interrupted (Entrypoint)"},
	"deadline":           {`Process did not finish before 1h30m0s timeout`, "limit of 1h30m0s"},
	"disk":               {`write /logs/x: no space left on device`, "no space left"},
	"tester-release":     {`failed to get ginkgo test package from published releases: failed to get latest release name: EOF`, "for ginkgo test"},
	"download":           {`Error: get kops: cannot get kops from any source:`, "Could not get kops."},
	"listing-denied":     {`not allowed to list what a.b has in the account: listing vpc in eu-west-1: operation error EC2: DescribeVpcs, https response error StatusCode: 403, api error UnauthorizedOperation: no`, "(EC2: DescribeVpcs)"},
	"listing-failed":     {`cannot tell what a.b has in the account: listing vpc in eu-west-1: operation error EC2: DescribeVpcs, i/o timeout`, "(vpc)"},
	"deletion-refused":   {`  instance i-1 in eu-west-1: operation error EC2: TerminateInstances, https response error StatusCode: 400, api error OperationNotPermitted: no`, "instance i-1 (OperationNotPermitted)"},
	"kubernetes-too-old": {`Error: kubernetes upgrade is required`, "no longer supports its Kubernetes."},
	"hosted-zone":        {`No matching hosted zones found for ".a.example"; please create one`, "for a.example."},
	"launch-impossible":  {`group nodes has 0 of 4 and can never launch one: The type (c5.large) is wrong. Launching failed.`, "nodes: The type (c5.large) is wrong."},
	"drain-blocked":      {`the drain of node n1 cannot evict pod a/b, because PodDisruptionBudget a/c allows no disruption`, "a/c blocked the upgrade: the drain of node n1 cannot evict pod a/b."},
	"left-behind":        {`node n1 (v1.33.4) was left behind: it should report v1.34.3`, "did not reach node n1 (v1.33.4)."},
	"state-store-unreadable": {
		`F1225 19:33:25.511717 466 vfs_secretstore.go:150] unable to load secret immediately after creation s3://state/a.k8s.local/secrets/kubelet: parsing secret from "s3://state/a.k8s.local/secrets/kubelet": unexpected end of JSON input`,
		"kops could not read one of its secrets from s3://state,",
	},
	"kops-crashed":        {`Error: update cluster: kops update: signal: killed`, "kops update ended with a signal (killed)"},
	"credentials":         {`api error RequestExpired: Request has expired.`, "(RequestExpired)"},
	"quota":               {`api error VpcLimitExceeded: The maximum number of VPCs has been reached.`, "(VpcLimitExceeded)"},
	"capacity":            {`We currently do not have sufficient c6g.large capacity in the Availability Zone`, "machines (c6g.large) in"},
	"iam-propagation":     {`Value (nodes.a) is invalid. Invalid IAM Instance Profile name`, "instance profile"},
	"dns-placeholder":     {`waiting for the DNS name api.a because dns-controller has not written it: in Route 53 there is no record`, "dns-controller has not written the API's DNS record."},
	"dns-zone":            {`the DNS name api.a because external-dns has not written it: none of the zones that it manages holds the name`, "add-on external-dns manages no zone"},
	"dns-owner":           {`the DNS name api.a because external-dns has not written it: a TXT record gives the name to the owner b, and its own ID is kops-a`, "to the owner b."},
	"dns-no-address":      {`the DNS name api.a because dns-controller has not written it: the control plane's node i-1 has no external address`, "the node i-1 has no"},
	"dns-not-served":      {`the DNS name api.a because it is written but not served yet`, "record of api.a"},
	"dns-stale-resolver":  {`the DNS name api.a because your resolver still holds the old answer`, "answer for api.a"},
	"api-down":            {`unexpected error during validation: error listing nodes: Get "https://api.a/api/v1/nodes": dial tcp: i/o timeout`, "at https://api.a is"},
	"node-not-joined":     {`Machine i-1 machine "i-1" has not yet joined cluster Machine i-2 machine "i-2" has not yet joined cluster`, "Machines i-1 and i-2 did"},
	"kubelet-certificate": {`Get "https://[2001:db8::1]:10250/exec/x": remote error: tls: internal error`, "kubelet at 2001:db8::1 had"},
	"kubelet-unreachable": {`the kubelet of node n1 does not answer (dial tcp 192.0.2.1:10250: i/o timeout)`, "kubelet of n1"},
	"pod-image-pull":      {`kube-system   cilium-x2   0/1   Init:ImagePullBackOff   0   5m`, "Pod cilium-x2 cannot"},
	"pod-crash-loop":      {`coredns-1   0/1   CrashLoopBackOff   7`, "Pod coredns-1 keeps"},
	"node-condition":      {`node n1 has condition DiskPressure=True (KubeletHasDiskPressure)`, "n1 has an unexpected condition: DiskPressure=True"},
	"webhook-unreachable": {`failed calling webhook "a.b": failed to call webhook: Post "https://s.ns.svc:443/x?timeout=10s": no endpoints available for service "s"`, "The API server cannot reach the service s.ns.svc, which is behind the webhook a.b."},
	"apiservice-down":     {`unable to retrieve the complete list of server APIs: metrics.k8s.io/v1beta1: the server is currently unable to handle the request`, "API metrics.k8s.io/v1beta1 is"},
	"pod-pending":         {`system-node-critical pod "ebs-1" is pending`, "Pod ebs-1 did"},
	"migration-webhook":   {`cannot migrate 32 configmaps and 2 secrets, because the webhook a.b cannot be called; first configmap ns/c: EOF`, "for 32 configmaps and 2 secrets, because the API server cannot call the webhook a.b."},
	"migration-refused":   {`cannot migrate 1 widget.a.b, because the policy frozen refused the request; first widget.a.b ns/w: no`, "for 1 widget.a.b, because the policy frozen refused"},
	"migration-failed":    {`cannot migrate a.b/v1, because the discovery failed (503 Service Unavailable)`, "for a.b/v1, because the discovery failed (503 Service Unavailable)."},
	"tests-failed":        {`  [FAIL] [sig-node] Pods [It] should run`, "1 test failed: [sig-node] Pods [It] should run."},
	"suite-timeout":       {`FAIL! - Suite Timeout Elapsed -- 1 Passed | 1 Failed | 0 Pending | 8 Skipped`, "Ginkgo's time limit"},
	"permission-denied":   {`reading the project p: googleapi: Error 403: Required 'compute.projects.get' permission for 'projects/p', forbidden`, "the permission compute.projects.get."},
	"rerun-incomplete":    {`Error: --rerun-failed did not run 1 of the 2 failed tests, such as "a"`, `skipped or lacks 1 of the 2 failed tests, such as "a".`},
	"no-tests":            {`Error: no test ran: --focus-regex 'x' matches none of the 7 tests`, "No test ran: --focus-regex 'x' matches none of the 7 tests."},
	"deletion-blocked":    {"vpc:vpc-1\tstill has dependencies, will retry", "depends on vpc:vpc-1"},
	"throttling":          {`exceeded maximum number of attempts, 3, api error Throttling: Rate exceeded`, "(Throttling)"},
	"not-ready-in-time":   {`Error: validation failed: wait time exceeded during validation`, "in time."},
}

// moreSamples have a rule and a line for each of the other patterns.
var moreSamples = [][2]string{
	{"aborted", `Error: interrupted by SIGTERM`},
	{"aborted", `Captured ^C, gracefully attempting to cleanup resources..`},
	{"cloud-setting", `Error: azure support is currently alpha, and is feature-gated. Please export KOPS_FEATURE_FLAGS=Azure`},
	{"deadline", `Error: reached the --deadline of 1h30m0s`},
	{"invalid-spec", `Error: field spec.legacy not found in *Cluster`},
	{"program-missing", `Error: fork/exec /bin/kops: exec format error`},
	{"node-unregistered", `E0801 12:00:00.000000 1 a.go:1] "Unable to register node with API server" err="Unauthorized"`},
	{"permission-denied", `ERROR: (gcloud.storage.cp) [ci@a.example] does not have permission to access b instance [builds]`},
	{"image-pull", `docker: Error response from daemon: manifest for a/b:1 not found`},
	{"disk", `open /logs/x: read-only file system`},
	{"clock-behind", `tls: failed to verify certificate: x509: certificate has expired or is not yet valid: current time 2026-08-01T10:00:00Z is before 2026-08-01T11:00:00Z`},
	{"download", `failed to get ginkgo test package from published releases: failed to download release tar`},
	{"download", `failed to download kops binaries: EOF`},
	{"download", `cannot determine hash for "https://dl.example/kubelet"`},
	{"kubernetes-too-old", `Error: the Kubernetes v1.29.4 is too old for kops 1.36.2, which supports none before 1.31`},
	{"hosted-zone", `no Route 53 hosted zone in this account holds a.example: set KOPS_DNS_DOMAIN`},
	{"credentials", `api error InvalidClientTokenId: The security token included in the request is invalid.`},
	{"credentials", `no working AWS credentials (set AWS_PROFILE, or sign in again): failed to refresh cached credentials`},
	{"credentials", `NoCredentialProviders: no valid providers in chain.`},
	{"credentials", `no working Google credentials (set GOOGLE_APPLICATION_CREDENTIALS): could not find default credentials`},
	{"credentials", `googleapi: Error 401: Request had invalid authentication credentials., authError`},
	{"quota", `You have requested more vCPU capacity than your current vCPU limit of 32 allows`},
	{"quota", `Cannot exceed quota for RolesPerAccount: 1000`},
	{"quota", `api error TooManyBuckets: You have attempted to create more buckets than allowed`},
	{"quota", `Quota 'CPUS' exceeded.  Limit: 24.0 in region us-east1.`},
	{"quota", `Max spot instance count exceeded. Launching EC2 instance failed.`},
	{"capacity", `Could not launch Spot Instances. UnfulfillableCapacity - Unable to fulfill capacity due to your request configuration.`},
	{"capacity", `There is no Spot capacity available that matches your request. Launching EC2 instance failed.`},
	{"capacity", `api error InsufficientInstanceCapacity: try again`},
	{"capacity", `The zone 'projects/p/zones/us-east1-b' does not have enough resources available to fulfill the request.`},
	{"capacity", `ZONE_RESOURCE_POOL_EXHAUSTED`},
	{"iam-propagation", `waiting for the IAM Instance Profile to be propagated`},
	{"api-down", `the API server at https://api.a cannot be reached by the control plane's own address either: i/o timeout`},
	{"api-down", `waiting for the API server at https://api.a because it does not answer: EOF`},
	{"permission-denied", `the DNS name api.a because external-dns has not written it: its role masters.a may not call route53:ListHostedZones`},
	{"dns-zone", `W0102 14:22:24.000000       1 dnscontroller.go:134] Unexpected error in DNS controller, will retry in 10s: no suitable zone found for "api.a."`},
	{"dns-zone", `time="2027-01-02T14:22:24Z" level=info msg="Applying provider record filter for domains: []"`},
	{"dns-placeholder", `The dns-controller Kubernetes deployment has not updated the Kubernetes cluster's API DNS entry to the correct IP address.`},
	{"node-not-joined", `instance i-1 of group nodes has not joined`},
	{"node-not-joined", `1 of 3 machines have not joined`},
	{"kubelet-certificate", `the kubelet of node n1 does not answer (remote error: tls: internal error)`},
	{"kubelet-certificate", `certificate request csr-1 of n1 is pending (kubernetes.io/kubelet-serving)`},
	{"pod-image-pull", `pod a/b is waiting: ErrImagePull: not found`},
	{"pod-crash-loop", `pod a/b is waiting: CrashLoopBackOff: back-off 10s`},
	{"node-condition", `node n1 is not ready (Ready=False, KubeletNotReady)`},
	{"node-condition", `node "n1" of role "node" is not ready`},
	{"node-condition", `Condition Ready of node n1 is false instead of true`},
	{"webhook-unreachable", `webhook a.b cannot be reached by the API server (Post "https://s.ns.svc:443/x": dial tcp: i/o timeout)`},
	{"webhook-unreachable", `webhook a.b has no ready endpoints behind service ns/s`},
	{"apiservice-down", `APIService v1beta1.metrics.k8s.io is not available (MissingEndpoints: none)`},
	{"pod-pending", `pod kube-system/coredns-1 is pending: no node fits`},
	{"tests-failed", `[Fail] [sig-node] Pods should run`},
	{"tests-failed", `  [TIMEDOUT] [sig-node] Pods [It] should run`},
	{"deletion-refused", `  bucket b in eu-west-1: deleting a/config: api error AccessDenied: Access Denied`},
	{"deletion-refused", `  network a-b: googleapi: Error 403: Required 'compute.networks.delete' permission for 'projects/p', forbidden`},
	{"listing-denied", `not allowed to list what a.b has in the account: listing disk: googleapi: Error 403: Required 'compute.disks.list' permission for 'projects/p'`},
	{"deletion-blocked", `2 resources of a.b remain:`},
	{"deletion-blocked", `1 resource of a.b remains:`},
	{"deletion-blocked", `  vpc vpc-1 in eu-west-1: operation error EC2: DeleteVpc, api error DependencyViolation: it has dependencies`},
	{"deletion-blocked", `Error: not making progress deleting resources; giving up`},
	{"deletion-blocked", `Error: wait time exceeded during resources deletion`},
	{"throttling", `api error RequestLimitExceeded: Request limit exceeded.`},
	{"delete-failed", `Error: nothing of the cluster is left, but kops failed to delete it: signal: killed`},
	{"delete-hindered", `Error: nothing of the cluster is left, but the cloud kept kops from deleting it: exit status 1; api error SlowDown`},
	{"throttling", `api error SlowDown: Please reduce your request rate.`},
	{"throttling", `googleapi: Error 403: Rate Limit Exceeded, rateLimitExceeded`},
	{"not-ready-in-time", `Error: cluster did not validate within a duration of "15m0s"`},
	{"credentials", `google: could not find default credentials. See the manual`},
	{"unsupported-image", `could not determine distro`},
	{"kops-too-old", `Error: kops upgrade is required`},
	{"kops-too-old", `This version of kubernetes is not yet supported; upgrading kops is required`},
	{"program-missing", `Error: exec: "gcloud": executable file not found in $PATH`},
	{"component-config", `level=warning msg="failed to load plugin io.containerd.grpc.v1.cri" error="no snapshotter"`},
	{"pod-crash-loop", `back-off 10s restarting failed container=agent pod=cni-1_kube-system(1a)`},
	{"unknown", `Error: cluster not found "a"`},
	{"unknown", `Error: error reading cluster configuration: Cluster.kops.k8s.io "a" not found`},
	{"unknown", `error dumping node n1: no answer`},
	{"unknown", `Dumping cluster logs at the start of Down() failed: exit status 1`},
	{"unknown", `Error getting node: node "n1" not found`},
	{"unknown", `could not dump node n1: no answer`},
	{"not-ready-in-time", `Error: the cluster is not ready: gave up after 20m0s`},
}

func TestEachSample(t *testing.T) {
	for id, sample := range samples {
		got := summaries(diagnoseText(t, strings.Repeat(sample[0]+"\n", 3)).Findings)
		if len(got) != 1 || !strings.HasPrefix(got[0], id+": ") || !strings.Contains(got[0], sample[1]) {
			t.Errorf("%s: got %q, want %q", id, got, sample[1])
		}
	}
}

func TestEachPattern(t *testing.T) {
	all := slices.Clone(moreSamples)
	for id, sample := range samples {
		all = append(all, [2]string{id, sample[0]})
	}
	for _, sample := range all {
		if got := diagnoseText(t, sample[1]).Findings; len(got) == 0 || got[0].Rule != sample[0] {
			t.Errorf("%q gives %q, want %s", sample[1], summaries(got), sample[0])
		}
	}
	for _, r := range rules {
		for _, p := range r.patterns {
			if !slices.ContainsFunc(all, func(s [2]string) bool {
				return s[0] == r.id && strings.Contains(s[1], p.hint) && p.re.MatchString(s[1])
			}) {
				t.Errorf("no sample of %s matches %s", r.id, p.re)
			}
		}
	}
}
