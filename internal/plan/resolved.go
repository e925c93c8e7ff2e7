package plan

import (
	"cmp"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// Resolved holds the values that a run finds out, or changes, after the plan is made.
type Resolved struct {
	RunInfo owner.RunInfo
	// Project is "" on a cloud without projects, and until one is leased.
	Project string
	Stores  cloud.Stores
	// KubernetesSpec is --kubernetes-version, or the URL of the run's own build.
	KubernetesSpec string
	// Kubernetes is the version, or the URL of a build, that kops gets.
	Kubernetes  string
	AdminAccess string
	// PublicKey is the path of the machines' SSH key.
	PublicKey string
	Zones     []string
	// OnlyRegion is the region that the caller's own configuration of the cloud names, if the zones were picked from that.
	OnlyRegion string
}

// Unresolved returns the values that a run starts with.
func (p *Plan) Unresolved() Resolved {
	r := Resolved{RunInfo: p.RunInfoAt(p.Now), KubernetesSpec: p.KubernetesVersion, AdminAccess: p.GivenAdminAccess, Zones: p.GivenZones}
	if p.Traits.HasProjects {
		r.Project = p.GivenProject
	}
	r.Stores = p.Stores(r.RunInfo, r.Project)
	return r
}

// unleased is shown in place of the project until there is one.
const unleased = "<leased project>"

// GivesStateStore reports whether the job names its state store.
func (p *Plan) GivesStateStore() bool {
	return p.Create.Value("state") != "" || p.Environ.Get("KOPS_STATE_STORE") != ""
}

// Stores returns the job's stores, or else the cloud's. An empty KOPS_DISCOVERY_STORE asks for none.
func (p *Plan) Stores(run owner.RunInfo, project string) cloud.Stores {
	stores := p.Cloud.Stores(cloud.StoreNames{
		RunInfo: run, Project: cmp.Or(project, unleased), Build: buildLabel(p.Key, buildInBucket),
		JobID: notInBucket.ReplaceAllString(strings.ToLower(p.Environ.Get("PROW_JOB_ID")), "") + p.Nonce,
	})
	if stores.State.OfKops && !p.InProw() {
		stores.State = cloud.Store{}
	}
	if url := cmp.Or(p.Create.Value("state"), p.Environ.Get("KOPS_STATE_STORE")); url != "" {
		stores.State, stores.Upstream = cloud.Store{URL: strings.TrimRight(url, "/")}, ""
	}
	if _, set := p.Environ.Lookup("KOPS_DISCOVERY_STORE"); set || p.Create.Has("discovery-store") {
		stores.Discovery = cloud.Store{URL: cmp.Or(p.Create.Value("discovery-store"), p.Environ.Get("KOPS_DISCOVERY_STORE"))}
	}
	if p.Create.Has("discovery-service") && stores.Discovery.Create { // kops refuses both at once.
		stores.Discovery = cloud.Store{}
	}
	return stores
}
