package plan

import (
	"cmp"
	"strconv"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/prow"
	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
)

// Options are the deployer's flags, as given.
type Options struct {
	CloudProvider string        `desc:"The cloud, by kops' name for it, such as aws or gce."`
	ClusterName   string        `desc:"The cluster's name. If not given, it is made from JOB_NAME, or from USER."`
	ClusterTTL    time.Duration `flag:"cluster-ttl" desc:"Time after which the cluster counts as abandoned, and another run or the janitor may delete it. If not given, 12h, or under Prow with --down the job's timeout and grace period."`
	Replace       bool          `desc:"Let Up replace the live cluster of your earlier run without asking. Outside a job and a terminal, Up otherwise refuses."`
	Force         bool          `desc:"Let Down, Up or Upgrade delete or change the cluster of --cluster-name, whoever made it."`
	CreateArgs    string        `desc:"More flags for kops create cluster, split as a shell would. They override the deployer's defaults."`
	TemplatePath  string        `desc:"Create the cluster from this kops template instead of with kops create cluster."`
	AdminAccess   string        `desc:"The CIDRs that may reach the API, SSH and, outside Prow, the NodePorts. If not given, this machine's public address."`
	Env           flagx.List    `desc:"NAME=VALUE for kops, the tester and pre- and post-test commands; a bare NAME takes its value from your environment. Repeatable; commas do not split the value."`
	EnvFile       string        `desc:"Write the cluster's variables to this file, for a shell to source, before the cluster is made. Without --up, they come from the run record."`

	ControlPlaneCount                  int        `desc:"How many control-plane machines."`
	ControlPlaneSize                   int        `desc:"An old name for --control-plane-count. It is a number, not a machine type."`
	ControlPlaneInstanceGroupOverrides flagx.List `desc:"PATH=VALUE to set in each control-plane instance group. Repeatable."`
	NodeInstanceGroupOverrides         flagx.List `desc:"PATH=VALUE to set in each worker instance group. Repeatable."`

	KopsVersionMarker      string     `desc:"The URL of a marker that names the kops build."`
	KopsVersion            string     `desc:"A release of kops; 1.N for that version's newest patch; stable for the newest release; or latest for master's last good build. Outside a job, stable if no kops is given."`
	KopsBinaryPath         string     `desc:"A kops binary on this machine."`
	KubernetesVersion      string     `desc:"A version of Kubernetes; 1.N for that version's newest patch; stable or latest; or the URL of a marker or of a build. Outside a job, stable if not given."`
	KubernetesFeatureGates string     `desc:"Feature gates for every Kubernetes component, separated by commas."`
	AllowVersionFallback   bool       `desc:"Use another kops or Kubernetes build when its marker cannot be read, or names a build that is gone. Such a run publishes no marker."`
	AllowMissingChecksum   bool       `desc:"Run a downloaded program that has no published checksum."`
	Mirror                 flagx.List `desc:"FROM=TO: downloads beneath the URL FROM are also tried beneath TO. Repeatable."`

	UpgradeKopsVersionMarker string        `desc:"Upgrade the cluster with the kops build that this marker names."`
	UpgradeKopsVersion       string        `desc:"Upgrade the cluster with this kops, named as for --kops-version."`
	UpgradeKopsBinaryPath    string        `desc:"Upgrade the cluster with this kops binary."`
	UpgradeKubernetesVersion string        `desc:"Upgrade the cluster to this Kubernetes, named as for --kubernetes-version."`
	UpgradeTimeout           time.Duration `desc:"Time limit for the whole upgrade."`
	RollingUpdateArgs        string        `desc:"Flags for kops rolling-update, split as a shell would. With any, Upgrade runs kops update and rolling-update in place of reconcile."`
	SkipStorageMigration     bool          `desc:"Do not rewrite the cluster's stored objects after the upgrade."`
	MaxUpgradeDisruption     string        `desc:"Fail if the upgrade's outages last longer than this in total, such as 0s or 5m, or if a part of it was not watched. If not given, they are only reported."`

	PublishVersionMarker string `desc:"If the tests and the rest of the call pass, write the tested kops build's URL to this gs:// object."`
	TerraformVersion     string `desc:"Create the cloud resources with this release of Terraform."`
	TerraformBinaryPath  string `desc:"Create the cloud resources with this Terraform program: a path, or a name such as tofu."`

	KopsRoot        string `desc:"The kops checkout. If not given, --build looks in GOPATH."`
	BuildKubernetes bool   `desc:"With --build, build the Kubernetes checkout in GOPATH instead of kops."`
	TargetBuildArch string `desc:"The platform to build for; linux/amd64 if not given."`
	StageLocation   string `desc:"The gs:// URL that a build is uploaded to."`

	GCPProject              string        `flag:"gcp-project" desc:"The GCE project. If not given, one is leased from Boskos."`
	BoskosLocation          string        `desc:"Boskos' URL."`
	BoskosResourceType      string        `desc:"The type of resource to lease."`
	BoskosAcquireTimeout    time.Duration `desc:"How long to wait for a lease."`
	BoskosHeartbeatInterval time.Duration `desc:"How often the lease is renewed."`

	SSHPrivateKey string `flag:"ssh-private-key" desc:"The private key for the machines. If not given, the deployer generates a pair."`
	SSHPublicKey  string `flag:"ssh-public-key" desc:"The public key for the machines. If not given, it is derived from the private key."`
	SSHUser       string `flag:"ssh-user" desc:"The machines' login. If not given, it is inferred from their image."`

	ValidationWait     time.Duration `desc:"Time limit for the cluster to become ready."`
	ValidationSettle   time.Duration `desc:"How long every readiness gate must keep passing."`
	ValidationCount    int           `desc:"How many times in a row kops must validate the cluster. Replaces --validation-settle. 10 if only --validation-interval is given."`
	ValidationInterval time.Duration `desc:"The pause between the validations of --validation-count. 10s if only the count is given."`
	MaxUnreadyNodes    int           `desc:"How many workers, with their pods, may be unready. If 0, a call without --up takes the number that Up had."`
	SkipGates          flagx.List    `desc:"Readiness gates to leave out, separated by commas."`
	WarnGates          flagx.List    `desc:"Readiness gates that only warn, separated by commas."`

	UpAttempts   int           `desc:"With 2, Up tries once more in other zones if those that it picked lack capacity or quota. 1 turns that off."`
	CapacityWait time.Duration `desc:"How long a group may launch nothing, for lack of capacity or quota, before Up tries other zones."`

	SkipTimeline bool `desc:"Do not watch the cluster while the tests run. The watch makes a request a second, which a job that measures the API server may not want."`

	SkipDump        bool          `desc:"Do not dump the cluster's logs, in Down or after a failure."`
	MaxNodesToDump  string        `desc:"Fetch logs from at most this many machines, but always from the control plane. 500 if not given."`
	NodeDumpTimeout time.Duration `desc:"Time limit for fetching one machine's logs. 1m if not given."`
	KopsNodeDump    bool          `desc:"Let kops toolbox dump fetch the machines' logs, one machine after another."`
	DumpTimeout     time.Duration `desc:"Time limit for the whole dump. If not given, 15m, or more if --max-nodes-to-dump and --node-dump-timeout need it."`
	DeleteTimeout   time.Duration `desc:"Time limit for deleting the cluster. kops gets half of it, if the sweeper can finish the work."`
	Sweep           string        `desc:"What to do with the cloud resources that kops leaves behind: delete or report."`
}

// The values of --sweep.
const (
	SweepDelete = "delete"
	sweepReport = "report"
)

// DefaultOptions returns the flags' defaults.
func DefaultOptions() Options {
	return Options{
		ValidationWait: 20 * time.Minute, ValidationSettle: 15 * time.Second,
		UpAttempts: 2, CapacityWait: 3 * time.Minute,
		UpgradeTimeout: 2 * time.Hour, DeleteTimeout: time.Hour, Sweep: SweepDelete,
		BoskosLocation: "http://boskos.test-pods.svc.cluster.local.", BoskosResourceType: "gce-project",
		BoskosAcquireTimeout: 5 * time.Minute, BoskosHeartbeatInterval: 5 * time.Minute,
	}
}

// defaultTTL lets a leaked cluster expire once its Prow job must have ended. Without --down, the cluster may
// be meant to outlive the job, so it gets at least owner.DefaultTTL.
func defaultTTL(in Invocation) time.Duration {
	job, inProw := prow.ReadLimits(in.Environ)
	switch {
	case !inProw:
		return owner.DefaultTTL
	case in.Down:
		return job.Total()
	}
	return max(owner.DefaultTTL, job.Total())
}

// defaultDumpTimeout allows for kops visiting the machines in turn.
func defaultDumpTimeout(o Options) time.Duration {
	// A default cluster has five machines, and kops gives each a minute.
	const least, forTheRest, most, defaultNodes = 15 * time.Minute, 5 * time.Minute, 24 * time.Hour, 5
	nodes, _ := strconv.Atoi(o.MaxNodesToDump) // checkNumbers reports a bad one.
	needed := float64(cmp.Or(nodes, defaultNodes)) * float64(cmp.Or(o.NodeDumpTimeout, time.Minute))
	return max(least, time.Duration(min(needed, float64(most)))+forTheRest)
}

// readiness treats an explicit count or interval as upstream does, with upstream's default for the other.
func readiness(o Options) ready.Options {
	options := ready.Options{
		Limit: o.ValidationWait, Settle: o.ValidationSettle, MaxUnready: o.MaxUnreadyNodes,
		Skip: o.SkipGates.Items(), Warn: o.WarnGates.Items(),
	}
	if o.ValidationCount > 0 || o.ValidationInterval > 0 {
		options.Count = cmp.Or(o.ValidationCount, 10)
		options.Interval = cmp.Or(o.ValidationInterval, 10*time.Second)
	}
	return options
}
