package fault

// The faults. Catalogue says what each does.
const (
	MarkerFailsAfterLaunch Name = "marker-fails-after-launch"
	MarkerMoves            Name = "marker-moves"
	ReleasesFlaky          Name = "releases-flaky"
	KubectlHTML            Name = "kubectl-html"
	ReleasesDown           Name = "releases-down"
	Throttling             Name = "aws-throttling"
	CredentialsExpire      Name = "credentials-expire"
	DeletionBlocked        Name = "deletion-blocked"
	KopsCrashesAtStart     Name = "kops-crashes-at-start"
	KopsCrashesInCreate    Name = "kops-crashes-in-create"
	KopsCrashesInDelete    Name = "kops-crashes-in-delete"
	BadImage               Name = "bad-image"
	InstanceQuota          Name = "instance-quota"
	ZoneExhausted          Name = "zone-exhausted"
	RegionQuota            Name = "region-quota"
	DNSNeverWritten        Name = "dns-never-written"
	DNSOnlyAAAA            Name = "dns-aaaa-only"
	DNSNotServed           Name = "dns-not-served"
	DNSStaleResolver       Name = "dns-stale-resolver"
	NameServersUnreachable Name = "nameservers-unreachable"
	APIDown                Name = "api-down"
	WrongVersion           Name = "wrong-version"
	SSHDown                Name = "ssh-down"
	NodeNeverJoins         Name = "node-never-joins"
	NodeNotReady           Name = "node-not-ready"
	MachineReclaimed       Name = "machine-reclaimed"
	KubeletNoCert          Name = "kubelet-no-cert"
	PodRelapse             Name = "pod-relapse"
	PodCrashLoop           Name = "pod-crash-loop"
	PodImagePull           Name = "pod-image-pull"
	WebhookNoEndpoints     Name = "webhook-no-endpoints"
	WebhookUnreachable     Name = "webhook-unreachable"
	APIServiceDown         Name = "apiservice-down"
	WebhookDiesInUpgrade   Name = "webhook-dies-in-upgrade"
	KubeletStaysOld        Name = "kubelet-stays-old"
	DrainBlocked           Name = "drain-blocked"
	NewControlPlaneDown    Name = "new-control-plane-down"
)

// The faults whose cause is only in the log of a machine or a pod.
const (
	NodeupMissing            Name = "nodeup-missing"
	UnsupportedDistro        Name = "unsupported-distro"
	BootstrapRefused         Name = "bootstrap-refused"
	NodeBinaryMissing        Name = "node-binary-missing"
	FeatureGateRemoved       Name = "feature-gate-removed"
	ControlPlaneImageMissing Name = "control-plane-image-missing"
	APIServerFlagRemoved     Name = "apiserver-flag-removed"
	EtcdVolumeStuck          Name = "etcd-volume-stuck"
	CNICrashes               Name = "cni-crashes"
)

// An Entry describes a fault.
type Entry struct {
	Name   Name
	Effect string
}

// Catalogue lists every fault.
var Catalogue = []Entry{
	{MarkerFailsAfterLaunch, "Version markers answer 503 once instances exist."},
	{MarkerMoves, "Version markers name a newer build once instances exist."},
	{ReleasesFlaky, "Every marker and download answers 503 the first time."},
	{KubectlHTML, "kubectl's URL answers 200 with an HTML page."},
	{ReleasesDown, "Every release host drops the connection."},
	{Throttling, "One AWS call in five is throttled."},
	{CredentialsExpire, "AWS answers ExpiredToken, EC2 RequestExpired, and Google 401, once instances exist."},
	{DeletionBlocked, "VPCs and networks cannot be deleted: something depends on them."},
	{KopsCrashesAtStart, "kops create cluster is killed at its first call to the cloud, before it writes anything."},
	{KopsCrashesInCreate, "kops is killed half-way through creating resources."},
	{KopsCrashesInDelete, "kops is killed as it starts to delete resources."},
	{BadImage, "Launches fail: the image does not fit the instance type, or on GCE does not exist."},
	{InstanceQuota, "Launches fail: the vCPU quota is used up."},
	{ZoneExhausted, "Launches fail in the first zone in which a group asks for machines: it has no capacity."},
	{RegionQuota, "Launches fail in the first region in which a group asks for machines: its vCPU quota is used up."},
	{DNSNeverWritten, "external-dns or dns-controller is denied, and does not replace the placeholder records."},
	{DNSOnlyAAAA, "The API name gets its AAAA record while its A record keeps the placeholder."},
	{DNSNotServed, "The zone's name servers lag behind Route 53."},
	{DNSStaleResolver, "The system resolver keeps returning the cached placeholder."},
	{NameServersUnreachable, "The zone's name servers cannot be reached directly."},
	{APIDown, "The API server refuses connections."},
	{WrongVersion, "An API server that starts reports Kubernetes 1.34.99, whatever the spec names."},
	{SSHDown, "Machines accept SSH connections and never answer."},
	{NodeNeverJoins, "One worker does not join."},
	{NodeNotReady, "One worker's kubelet reports that its container runtime is down."},
	{MachineReclaimed, "Once the tests have begun, AWS reclaims one worker with 25 seconds' notice, or GCE with 5."},
	{KubeletNoCert, "One kubelet has no serving certificate, and its request is pending."},
	{PodRelapse, "A critical pod stops being ready 3 seconds after the cluster became healthy."},
	{PodCrashLoop, "A critical pod crashes repeatedly."},
	{PodImagePull, "A critical pod's image cannot be pulled."},
	{WebhookNoEndpoints, "A webhook with failurePolicy Fail has no endpoints."},
	{WebhookUnreachable, "A webhook with failurePolicy Fail has an endpoint that the API server cannot reach."},
	{APIServiceDown, "An APIService has no endpoints."},
	{WebhookDiesInUpgrade, "A webhook for updates of ConfigMaps refuses connections once a machine is replaced. Its endpoint stays ready."},
	{KubeletStaysOld, "The first worker that a roll replaces comes back with the old kubelet."},
	{DrainBlocked, "A pod on a worker has a PodDisruptionBudget that allows no disruption."},
	{NewControlPlaneDown, "A control-plane machine that a roll launches does not start its API server."},
	{NodeupMissing, "One worker's boot script cannot download nodeup, and the machine refuses SSH."},
	{UnsupportedDistro, "nodeup refuses one worker's image."},
	{BootstrapRefused, "kops-controller cannot verify one worker, and refuses it."},
	{NodeBinaryMissing, "One worker's nodeup gets a 404 for the kubelet."},
	{FeatureGateRemoved, "One worker's kubelet exits at each start, on an unrecognized feature gate."},
	{ControlPlaneImageMissing, "The API server's image cannot be pulled."},
	{APIServerFlagRemoved, "The API server exits at each start, on an unknown flag."},
	{EtcdVolumeStuck, "etcd-manager cannot attach its volume, so the API server does not start."},
	{CNICrashes, "The CNI's pods crash repeatedly, and no node is ready."},
}
