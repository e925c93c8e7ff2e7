package deployer

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/checkout"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/azure"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/digitalocean"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/gce"
	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/testflags"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// An invocation is all that a plan is made from.
type invocation struct {
	options
	build, up, down bool
	// tests are the flags of our own tester, if that is the one to run.
	tests *testflags.Options

	env               environ.Env
	artifacts, runDir string
	now               time.Time
	// nonce tells this run from any other of the same build.
	nonce string
}

// A plan is what an invocation will do, worked out with no side effects.
type plan struct {
	invocation
	key       record.Key
	cloudName string
	cloud     cloud.Cloud
	traits    cloud.Traits
	// aws and gce are the cloud, if it is that one.
	aws *aws.Cloud
	gce *gce.Cloud

	name string
	// named is set if the job chose the name.
	named bool
	// create are the job's own flags for `kops create cluster`.
	create kops.Flags
	arch   string
	stamp  owner.Stamp

	state, discovery cloud.Store
	kubeconfig       string
}

// newPlan reports all of an invocation's problems together. earlier is the
// record of the run that it continues, or zero.
func newPlan(in invocation, earlier record.Record) (*plan, error) {
	var problems flagx.Problems
	in.check(&problems)
	in.env = in.env.With(in.Env...)
	p := &plan{invocation: in, key: record.KeyOf(in.env), kubeconfig: in.env.Kubeconfig()}
	for _, path := range []*string{&p.TemplatePath, &p.EnvFile, &p.KopsBinaryPath, &p.KopsRoot} {
		*path = in.env.Path(*path)
	}
	var err error
	p.create, err = kops.ParseFlags(in.CreateArgs)
	problems.Check("--create-args", err)
	p.KubernetesVersion = cmp.Or(p.create.Value("kubernetes-version"), p.KubernetesVersion)
	p.arch = kops.ArchOf(slices.Concat(p.machineTypes(p.create), p.create.Values("image"), p.create.Values("node-image"), p.create.Values("control-plane-image"))...)

	p.chooseCloud(earlier, &problems)
	p.traits = p.cloud.Traits()
	p.chooseName(earlier, &problems)
	p.stamp = p.newStamp()
	p.chooseStores()
	if isWithin(p.kubeconfig, p.artifacts) {
		problems.Addf("KUBECONFIG: %s is among the artifacts, which are published; name a file outside %s", p.kubeconfig, p.artifacts)
	}
	if p.buildsKops() {
		if p.kopsSpec() != "" {
			problems.Addf("--build builds kops, so --kops-version and --kops-version-marker go with it only under --build-kubernetes")
		}
		p.KopsBinaryPath = cmp.Or(p.KopsBinaryPath, checkout.KopsBinary(p.kopsRoot()))
	}
	if p.up {
		p.checkUp(&problems)
	}
	return p, problems.Err()
}

func (p *plan) chooseCloud(earlier record.Record, problems *flagx.Problems) {
	p.cloudName = cmp.Or(p.create.Value("cloud"), p.CloudProvider)
	if p.cloudName == "" && p.up {
		problems.Addf("--up needs --cloud-provider: aws, gce, azure or digitalocean")
	}
	p.cloudName = cmp.Or(p.cloudName, earlier.Cloud, "aws")
	switch p.cloudName {
	case "gce":
		// Upstream ends bucket names with this much of the job's ID.
		const idInBucket = 4
		suffix := notInBucket.ReplaceAllString(strings.ToLower(p.env.Get("PROW_JOB_ID")), "") + p.nonce
		p.gce = &gce.Cloud{Project: cmp.Or(p.givenProject(), unleased), Suffix: suffix[:idInBucket]}
		p.cloud = p.gce
	case "azure":
		p.cloud = azure.New()
	case "digitalocean":
		p.cloud = digitalocean.New()
	default:
		p.aws = new(aws.Cloud)
		if p.cloud = p.aws; p.cloudName != "aws" {
			problems.Addf("--cloud-provider: %q is none of aws, gce, azure and digitalocean", p.cloudName)
		}
	}
}

// chooseStores takes the job's stores, else the cloud's. An empty KOPS_DISCOVERY_STORE asks for none.
func (p *plan) chooseStores() {
	p.state, p.discovery = p.cloud.Stores(p.stamp)
	if url := cmp.Or(p.create.Value("state"), p.env.Get("KOPS_STATE_STORE")); url != "" {
		p.state = cloud.Store{URL: strings.TrimRight(url, "/")}
	}
	if _, set := p.env.Lookup("KOPS_DISCOVERY_STORE"); set || p.create.Has("discovery-store") {
		p.discovery = cloud.Store{URL: cmp.Or(p.create.Value("discovery-store"), p.env.Get("KOPS_DISCOVERY_STORE"))}
	}
	if p.create.Has("discovery-service") && p.discovery.Create { // kops refuses both at once.
		p.discovery = cloud.Store{}
	}
}
