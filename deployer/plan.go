package deployer

import (
	"cmp"
	"maps"
	"regexp"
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

func (p *plan) chooseName(earlier record.Record, problems *flagx.Problems) {
	p.name = cmp.Or(p.create.Value("name"), p.ClusterName)
	p.named = p.name != ""
	source := "--cluster-name"
	switch {
	case p.named:
	case earlier.Cluster != "" && !p.up:
		p.name, p.named = earlier.Cluster, earlier.Named
	default:
		p.name, source = p.defaultName(), "KOPS_DNS_DOMAIN"
		if p.env.Get("JOB_TYPE") == "presubmit" && p.key.Pull == "" {
			problems.Addf("JOB_TYPE is presubmit, so PULL_NUMBER must be set, or --cluster-name given")
		}
	}
	if !validName.MatchString(p.name) || len(p.name) > p.traits.MaxName {
		problems.Addf("%s: %q is no cluster name: use at most %d lower-case letters, digits, dashes and dots", source, p.name, p.traits.MaxName)
	}
}

var notInBucket = regexp.MustCompile(`[^a-z0-9-]`)

func (p *plan) newStamp() owner.Stamp {
	// Upstream ends bucket names with this much of the build's ID.
	const buildInBucket = 14
	build := notInBucket.ReplaceAllString(strings.ToLower(p.key.Build), "")
	build = strings.Trim(build[:min(len(build), 40)], "-")
	stamp := owner.Stamp{
		Run: cmp.Or(build, p.now.UTC().Format("20060102150405")) + "-" + p.nonce,
		Job: p.label(p.key.Job), Pull: p.label(p.key.Pull),
		Created: p.now.Truncate(time.Second), Expires: p.now.Add(p.ClusterTTL).Truncate(time.Second),
	}
	stamp.Buckets = cmp.Or(strings.TrimRight(build[:min(len(build), buildInBucket)], "-"), stamp.Run)
	return stamp
}

// label makes text fit for the value of a cloud label.
func (p *plan) label(text string) string {
	if p.cloudName == "gce" {
		text = strings.ToLower(text)
	}
	text = p.traits.BadInLabel.ReplaceAllString(text, "-")
	return text[:min(len(text), p.traits.MaxLabel)]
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

func (p *plan) checkUp(problems *flagx.Problems) {
	if p.KopsVersionMarker+p.KopsVersion+p.KopsBinaryPath == "" {
		problems.Addf("--up needs a kops: give --kops-version-marker, --kops-version or --kops-binary-path")
	}
	if p.PublishVersionMarker != "" && p.kopsSpec() == "" && !p.buildsKops() {
		problems.Addf("--publish-version-marker needs a kops that has a URL: give --kops-version-marker, --kops-version or --build")
	}
	if p.KubernetesVersion == "" && !p.buildsKubernetes() {
		problems.Addf("--up needs --kubernetes-version, such as https://dl.k8s.io/release/stable.txt")
	}
	if !strings.Contains(p.state.URL, "://") {
		problems.Addf("KOPS_STATE_STORE: %q is not a URL, such as s3://my-bucket", p.state.URL)
	}
	if p.create.Has("zones") && len(p.create.List("zones")) == 0 {
		problems.Addf("--create-args: --zones is empty; name a zone, or leave the flag out")
	}
	for _, zone := range p.create.List("zones") {
		if kops.RegionOf(p.cloudName, zone) == "" {
			problems.Addf("--create-args: %q is not a zone of %s", zone, p.cloudName)
		}
	}
	for _, label := range strings.Split(strings.Join(p.create.Values("cloud-labels"), ","), ",") {
		if key, _, ok := strings.Cut(label, "="); label != "" && (!ok || owner.Reserved(strings.TrimSpace(key))) {
			problems.Addf("--create-args: the cloud label %q is not KEY=VALUE, or has a key that the deployer sets", label)
		}
	}
}

// publishesDNS reports whether the cluster is known to put records in a hosted zone.
func (p *plan) publishesDNS() bool {
	dns := strings.ToLower(p.create.Value("dns"))
	return dns == "public" || dns == "private" || dns == "" && (p.create.Has("dns-zone") || p.create.Field("externalDNS.provider") != "" && p.create.Field("externalDNS.provider") != "none")
}

// ownLabels are the labels that mark the cluster as this run's.
func (p *plan) ownLabels() map[string]string {
	labels := p.stamp.Tags()
	if p.traits.JobLabel != "" && p.stamp.Job != "" {
		labels[p.traits.JobLabel] = p.stamp.Job
	}
	if p.cloudName == "azure" { // The account's own clean-up goes by this one.
		labels["creationTimestamp"] = p.stamp.Created.UTC().Format(time.RFC3339)
	}
	return labels
}

// cloudLabels merges the job's labels over the run's, for --cloud-labels.
func (p *plan) cloudLabels() string {
	labels := p.ownLabels()
	for _, label := range strings.Split(strings.Join(p.create.Values("cloud-labels"), ","), ",") {
		if key, value, ok := strings.Cut(label, "="); ok {
			labels[strings.TrimSpace(key)] = value
		}
	}
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return strings.Join(pairs, ",")
}
