package failure

// A Rule identifies a kind of failure. Its value is stored, and must not change.
type Rule string

// The failures that the product detects itself. Each value is the ID of a rule in package diagnose,
// except that ControlPlaneDown is reported as "api-down".
const (
	Aborted            Rule = "aborted"
	Deadline           Rule = "deadline"
	LeaseLost          Rule = "lease-lost"
	Download           Rule = "download"
	NameTaken          Rule = "name-taken"
	ClusterNotSelected Rule = "cluster-not-selected"
	KubernetesTooOld   Rule = "kubernetes-too-old"
	NameCollision      Rule = "namesake"
	RegionUnsearched   Rule = "region-unsearched"
	HostedZone         Rule = "hosted-zone"
	LaunchImpossible   Rule = "launch-impossible"
	KopsCrashed        Rule = "kops-crashed"
	NoTests            Rule = "no-tests"
	RerunIncomplete    Rule = "rerun-incomplete"
	CommandFailed      Rule = "command-failed"
	ListingDenied      Rule = "listing-denied"
	ListingFailed      Rule = "listing-failed"
	DeletionRefused    Rule = "deletion-refused"
	DeletionBlocked    Rule = "deletion-blocked"
	NotReadyInTime     Rule = "not-ready-in-time"
	ControlPlaneDown   Rule = "control-plane-down"
	DNSPlaceholder     Rule = "dns-placeholder"
	DNSNotServed       Rule = "dns-not-served"
	DNSStaleResolver   Rule = "dns-stale-resolver"
	APIDown            Rule = "api-down"
	NodeNotJoined      Rule = "node-not-joined"
	NodeCondition      Rule = "node-condition"
	KubeletCertificate Rule = "kubelet-certificate"
	KubeletUnreachable Rule = "kubelet-unreachable"
	PodImagePull       Rule = "pod-image-pull"
	PodCrashLoop       Rule = "pod-crash-loop"
	PodPending         Rule = "pod-pending"
	WebhookUnreachable Rule = "webhook-unreachable"
	APIServiceDown     Rule = "apiservice-down"
	MigrationWebhook   Rule = "migration-webhook"
	MigrationRefused   Rule = "migration-refused"
	MigrationFailed    Rule = "migration-failed"
)
