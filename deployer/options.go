package deployer

import (
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// options are the deployer's flags, as given.
type options struct {
	CloudProvider string        `desc:"The cloud: aws, gce, azure or digitalocean."`
	ClusterName   string        `desc:"The cluster's name. If not given, it is made from JOB_NAME, or from USER."`
	ClusterTTL    time.Duration `flag:"cluster-ttl" desc:"Time after which the cluster counts as abandoned, and another run or the janitor may delete it."`
	CreateArgs    string        `desc:"More flags for kops create cluster, split as a shell would. They beat the deployer's defaults."`
	TemplatePath  string        `desc:"Make the cluster from this kops template, and not with kops create cluster."`
	AdminAccess   string        `desc:"The CIDRs that may reach the API and SSH. If not given, this machine's public address."`
	Env           flagx.List    `desc:"NAME=VALUE for kops, the tester and pre- and post-test commands. Repeatable; commas are kept."`
	EnvFile       string        `desc:"Write the cluster's variables to this file, for a shell to source, before the cluster is made."`

	ControlPlaneCount                  int        `desc:"How many control-plane machines."`
	ControlPlaneSize                   int        `desc:"An old name for --control-plane-count. It is a number, not a machine type."`
	ControlPlaneInstanceGroupOverrides flagx.List `desc:"PATH=VALUE to set in each control-plane instance group. Repeatable."`
	NodeInstanceGroupOverrides         flagx.List `desc:"PATH=VALUE to set in each worker instance group. Repeatable."`

	KopsVersionMarker      string     `desc:"The URL of a marker that names the kops build."`
	KopsVersion            string     `desc:"A released version of kops."`
	KopsBinaryPath         string     `desc:"A kops binary on this machine."`
	KubernetesVersion      string     `desc:"A version of Kubernetes, or the URL of a marker or of a build."`
	KubernetesFeatureGates string     `desc:"Feature gates for every Kubernetes component, separated by commas."`
	AllowVersionFallback   bool       `desc:"Let another kops or Kubernetes build stand in when its marker cannot be read. Such a run publishes no marker."`
	Mirror                 flagx.List `desc:"FROM=TO: downloads beneath the URL FROM are also tried beneath TO. Repeatable."`

	PublishVersionMarker string `desc:"After the tests pass, write the tested kops build's URL to this gs:// object."`
	TerraformVersion     string `desc:"Create the cloud resources with this release of Terraform."`
	TerraformBinaryPath  string `desc:"Create them with this program, a path or a name such as tofu."`

	KopsRoot        string `desc:"The kops checkout. If not given, --build looks in GOPATH."`
	BuildKubernetes bool   `desc:"Have --build build the Kubernetes checkout in GOPATH, and not kops."`
	TargetBuildArch string `desc:"The platform to build for; linux/amd64 if not given."`
	StageLocation   string `desc:"The gs:// URL that a build is uploaded to."`

	GCPProject              string        `flag:"gcp-project" desc:"The GCE project. If not given, one is leased from Boskos."`
	BoskosLocation          string        `desc:"Boskos' URL."`
	BoskosResourceType      string        `desc:"The type of resource to lease."`
	BoskosAcquireTimeout    time.Duration `desc:"How long to wait for a lease."`
	BoskosHeartbeatInterval time.Duration `desc:"How often the lease is renewed."`

	SSHPrivateKey string `flag:"ssh-private-key" desc:"The private key for the machines. If not given, a pair is made."`
	SSHPublicKey  string `flag:"ssh-public-key" desc:"Its public key. If not given, it is derived from the private key."`
	SSHUser       string `flag:"ssh-user" desc:"The machines' login. If not given, it is inferred from their image."`

	ValidationWait     time.Duration `desc:"Time limit for the cluster to become ready."`
	ValidationSettle   time.Duration `desc:"How long every gate must hold without a break."`
	ValidationCount    int           `desc:"In place of the settle time, how many times in a row kops must validate; 10 if only the interval is given."`
	ValidationInterval time.Duration `desc:"The pause between those validations; 10s if only the count is given."`
	MaxUnreadyNodes    int           `desc:"How many workers, with their pods, every gate excuses."`
	SkipGates          flagx.List    `desc:"Readiness gates to leave out, separated by commas."`
	WarnGates          flagx.List    `desc:"Readiness gates that only warn, separated by commas."`

	MaxNodesToDump  string        `desc:"Fetch logs from at most this many machines."`
	NodeDumpTimeout time.Duration `desc:"Time limit for fetching one machine's logs."`
	DumpTimeout     time.Duration `desc:"Time limit for the whole dump."`
	DeleteTimeout   time.Duration `desc:"Time limit for deleting the cluster."`
	Sweep           string        `desc:"What to do with the AWS resources that kops leaves behind: delete or report."`
}

const sweepDelete, sweepReport = "delete", "report"

func defaultOptions() options {
	return options{
		ClusterTTL: owner.DefaultTTL, ValidationWait: 20 * time.Minute, ValidationSettle: 15 * time.Second,
		DumpTimeout: 15 * time.Minute, DeleteTimeout: time.Hour, Sweep: sweepDelete,
		BoskosLocation: "http://boskos.test-pods.svc.cluster.local.", BoskosResourceType: "gce-project",
		BoskosAcquireTimeout: 5 * time.Minute, BoskosHeartbeatInterval: 5 * time.Minute,
	}
}
