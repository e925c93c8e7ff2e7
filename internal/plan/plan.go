// Package plan works out what a command line asks for, with no side effects.
package plan

import (
	"cmp"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/providers"
	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/testflags"
	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// An Invocation is everything that a Plan is made from.
type Invocation struct {
	Options
	Build, Up, Test, Down bool
	// Tests are the flags of our own tester, if that is the one to run.
	Tests *testflags.Options

	Environ           environ.Env
	Artifacts, RunDir string
	Now               time.Time
	// Nonce tells this run from any other of the same build. It has 6 characters.
	Nonce string
	// GuessedName is set if ClusterName is not the job's choice, but another name that Down tries.
	GuessedName bool
	// Recorded makes the call part of the run in this machine's record of ClusterName, whatever its job.
	Recorded bool
}

// A Plan is what an invocation will do. It does not change after New returns. What the run finds out later goes in Resolved.
type Plan struct {
	// Invocation has its defaults filled in, its paths absolute, and --env added to Environ.
	Invocation
	Key record.Key
	// Warnings are about flags that have no effect.
	Warnings []string

	// GivenCloud is "" unless the flags name one.
	GivenCloud string
	CloudName  string
	Cloud      cloud.Cloud
	Traits     cloud.Traits

	// Name is the cluster's, and Named is set if the job chose it.
	Name  string
	Named bool
	// Create are the job's own flags for `kops create cluster`.
	Create     kops.Flags
	Arch       string
	Kubeconfig string
	// KopsSpec is the version or the marker of the kops to download, or "".
	KopsSpec string
	// KopsCheckout is "" if the job has none.
	KopsCheckout string
	// MarkerDestination is --publish-version-marker, with a retired bucket replaced by its successor.
	MarkerDestination string
	Readiness         ready.Options
	Upgrade           Upgrade

	// These are empty unless the job gives them.
	GivenProject, GivenAdminAccess, GivenSSHUser string
	GivenZones                                   []string

	BuildsKops, BuildsKubernetes, UsesTerraform, DownloadsTests bool
	// Leases is set if the project comes from Boskos.
	Leases bool
	// PublishesDNS is set if the cluster is known to publish DNS records, and RefusesDNS if the job asks for none.
	PublishesDNS, RefusesDNS bool
}

// New makes the plan, and reports all of the invocation's problems together. earlier is the record of the run
// that it continues, or zero.
func New(in Invocation, earlier record.Record) (*Plan, error) {
	var problems flagx.Problems
	p := &Plan{Invocation: in, Warnings: unusedFlags(in)}
	p.ClusterTTL = cmp.Or(in.ClusterTTL, defaultTTL(in))
	p.DumpTimeout = cmp.Or(in.DumpTimeout, defaultDumpTimeout(in.Options))
	checkOptions(&p.Options, &problems)
	p.Environ = in.Environ.With(in.Env...)
	p.Key, p.Kubeconfig = record.KeyOf(p.Environ), p.Environ.Kubeconfig()
	for _, path := range []*string{&p.TemplatePath, &p.EnvFile, &p.KopsBinaryPath, &p.KopsRoot} {
		*path = p.Environ.Path(*path)
	}
	if !p.Up {
		p.MaxUnreadyNodes = cmp.Or(p.MaxUnreadyNodes, earlier.MaxUnreadyNodes)
	}
	p.UsesTerraform, p.DownloadsTests = p.TerraformVersion+p.TerraformBinaryPath != "", p.Tests != nil && p.Tests.Downloads()
	p.MarkerDestination = markerDestination(p.PublishVersionMarker)
	p.Readiness = readiness(p.Options)

	readCreateArgs(p, &problems)
	chooseCloud(p, earlier, &problems)
	chooseName(p, earlier, &problems)
	if p.IsArtifact(p.Kubeconfig) {
		problems.Addf("KUBECONFIG: %s is among the artifacts, which are published; name a file outside %s", p.Kubeconfig, p.Artifacts)
	}
	readUpgrade(p, &problems)
	chooseKops(p, &problems)
	if p.Build {
		checkStagingBucket(p, &problems)
	}
	if p.Up || p.Down && !p.Recorded {
		checkHasStore(p, earlier, &problems)
	}
	if p.Up {
		checkUp(p, &problems)
	}
	if p.Upgrade.Wanted {
		checkUpgrade(p, &problems)
	}
	return p, problems.Err()
}

func chooseCloud(p *Plan, earlier record.Record, problems *flagx.Problems) {
	p.GivenCloud = cmp.Or(p.Create.Value("cloud"), p.CloudProvider)
	if p.GivenCloud == "" && p.Up {
		problems.Addf("--up needs --cloud-provider: %s", providers.List("or"))
	}
	fallback := providers.Default
	if p.GCPProject != "" {
		fallback = providers.DefaultForProject
	}
	p.CloudName = cmp.Or(p.GivenCloud, earlier.Cloud, fallback)
	var known bool
	p.Cloud, known = providers.New(p.CloudName)
	if !known {
		problems.Addf("--cloud-provider: %q is none of %s", p.CloudName, providers.List("and"))
		p.Cloud, _ = providers.New(providers.Default) // The other flags are still checked.
	}
	p.Traits = p.Cloud.Traits()
	p.Leases = p.Traits.HasProjects && p.GivenProject == ""
	// Jobs set the same KUBE_SSH_USER for every cloud, so a cloud's fixed login takes priority.
	p.GivenSSHUser = cmp.Or(p.SSHUser, p.Traits.SSHUser, p.Environ.Get("KUBE_SSH_USER"))
}

func chooseKops(p *Plan, problems *flagx.Problems) {
	p.BuildsKops = p.Build && !p.BuildKubernetes
	p.BuildsKubernetes = p.Build && p.BuildKubernetes
	p.KopsSpec, p.KopsCheckout = cmp.Or(p.KopsVersionMarker, p.KopsVersion), p.KopsRoot
	if !p.BuildsKops {
		return
	}
	p.KopsCheckout = cmp.Or(p.KopsRoot, p.InGOPATH("kops"))
	built := filepath.Join(p.KopsCheckout, ".build", "dist", runtime.GOOS, runtime.GOARCH, "kops")
	if u := &p.Upgrade; p.upgradesToBuild() {
		u.UsesBuild, u.ChangesKops, u.KopsPath = true, true, cmp.Or(u.KopsPath, built)
		return
	}
	if p.KopsSpec != "" {
		problems.Addf("--build builds kops, so --kops-version and --kops-version-marker go with it only under --build-kubernetes, "+
			"or for an upgrade to the build, as with --upgrade-kops-binary-path=%s", built)
	}
	p.KopsBinaryPath = cmp.Or(p.KopsBinaryPath, built)
}

// InGOPATH is the usual place of a checkout of k8s.io/REPOSITORY.
func (p *Plan) InGOPATH(repository string) string {
	gopath := filepath.SplitList(cmp.Or(p.Environ.Get("GOPATH"), "~/go"))[0]
	return filepath.Join(p.Environ.Path(gopath), "src", "k8s.io", repository)
}

var releaseBranch = regexp.MustCompile(`/release-(1\.\d+)/`)

// LikelyKops is the version that the flags point to, or the newest if they do not say.
func (p *Plan) LikelyKops() kops.Version { return likelyKops(p.KopsVersion, p.KopsVersionMarker) }

func likelyKops(text, marker string) kops.Version {
	if m := releaseBranch.FindStringSubmatch(marker); m != nil {
		text = m[1]
	}
	version, _ := kops.ParseVersion(text + ".0") // The zero version is the newest.
	return version
}

// InProw reports whether the call is part of a Prow job.
func (p *Plan) InProw() bool { return p.Environ.InProw() }

// AdminLifetime is that of the exported kubeconfig: kops' default, or as long as the cluster may live.
func (p *Plan) AdminLifetime() time.Duration { return max(18*time.Hour, p.ClusterTTL) }

const gcsOverHTTPS = "https://storage.googleapis.com/"

// markerDestination replaces a retired bucket with its successor, because readers look there.
func markerDestination(url string) string {
	if path, ok := strings.CutPrefix(release.Current(url), gcsOverHTTPS); ok {
		return "gs://" + path
	}
	return url
}

// IsArtifact reports whether an absolute path is among the artifacts, which Prow publishes.
func (p *Plan) IsArtifact(path string) bool {
	dir := p.Artifacts
	if parent := filepath.Dir(dir); filepath.Base(parent) == testresults.OtherClusters {
		dir = filepath.Dir(parent)
	}
	return isWithin(path, dir)
}

func isWithin(path, dir string) bool {
	rel, err := filepath.Rel(dir, path)
	return path != "" && dir != "" && err == nil && filepath.IsLocal(rel)
}
