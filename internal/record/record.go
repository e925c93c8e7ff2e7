// Package record stores what separate invocations of one run must agree on.
package record

import (
	"fmt"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// format is the version of the file. Adding a field does not change it.
const format = 1

// A Key identifies a run when the command line names no cluster.
type Key struct {
	Job   string `json:"job,omitempty"`
	Pull  string `json:"pull,omitempty"`
	Build string `json:"build,omitempty"`
}

// KeyOf reads the key from Prow's variables.
func KeyOf(env environ.Env) Key {
	key := Key{Job: env.Get("JOB_NAME"), Build: env.Get("BUILD_ID")}
	// CI systems other than Prow set no type.
	if kind := env.Get("JOB_TYPE"); kind == "presubmit" || kind == "" {
		key.Pull = env.Get("PULL_NUMBER")
	}
	return key
}

// InJob reports whether the call is part of a job, and not a person's.
func (k Key) InJob() bool { return k != Key{} }

// A Record is written before each thing that it names is created. It holds no secret.
type Record struct {
	Format  int    `json:"format"`
	Cluster string `json:"cluster"`
	Key     Key    `json:"key"`
	// Script identifies the `kops-e2e run` that wrapped Up, or is "".
	Script string `json:"script,omitempty"`
	// Named is set if the job chose the cluster's name.
	Named   bool      `json:"named,omitempty"`
	Updated time.Time `json:"updated"`
	// RunInfo is zero until Up is about to create something.
	RunInfo owner.RunInfo `json:"stamp,omitzero"`
	// Kept, and an extension of the expiry, are copies of what the cluster's lock holds.
	Kept bool `json:"kept,omitempty"`
	// Account is the one that holds the cluster, on a cloud without projects. Earlier releases did not record it.
	Account string `json:"account,omitempty"`
	// NameTaken is set if Up found that another run or a person has the name.
	NameTaken bool `json:"nameTaken,omitempty"`
	// UpUnfinished is set while the run's Up is running, and stays set if it fails.
	UpUnfinished bool `json:"upUnfinished,omitempty"`
	// Deleted is set once the run's cluster is gone.
	Deleted bool `json:"deleted,omitempty"`
	// SpecWritten is when kops finished writing the cluster's spec. A spec created by then is the run's, even
	// without its tags.
	SpecWritten time.Time `json:"specWritten,omitzero"`
	// TagsRemoved is set once Down has seen that spec without the run's tags.
	TagsRemoved bool `json:"tagsRemoved,omitempty"`
	// NoDNS is set while the cluster is known to have published no DNS record.
	NoDNS bool `json:"noDNS,omitempty"`

	Cloud          string   `json:"cloud"`
	Project        string   `json:"project,omitempty"`
	Region         string   `json:"region,omitempty"`
	Zones          []string `json:"zones,omitempty"`
	StateStore     string   `json:"stateStore,omitempty"`
	DiscoveryStore string   `json:"discoveryStore,omitempty"`
	// Leased is set if the project came from Boskos.
	Leased bool `json:"leased,omitempty"`
	// Proofs are the resources that a deletion has shown to be the cluster's.
	Proofs []string `json:"proofs,omitempty"`
	// Snapshots is what the API server said before Down deleted it.
	Snapshots sweep.SnapshotPolicies `json:"snapshots,omitzero"`
	// Network and Subnets are the existing ones that the job gave.
	Network string   `json:"network,omitempty"`
	Subnets []string `json:"subnets,omitempty"`
	// OwnStores are the URLs of the buckets that the run creates.
	OwnStores []string `json:"ownStores,omitempty"`

	// MaxUnreadyNodes is Up's flag of that name.
	MaxUnreadyNodes int `json:"maxUnreadyNodes,omitempty"`

	SSHPrivateKey string `json:"sshPrivateKey,omitempty"`
	SSHUser       string `json:"sshUser,omitempty"`

	TerraformPath string `json:"terraformPath,omitempty"`
	// NodeupURL is the base URL that machines get, if it is not that of Kops.
	NodeupURL  string          `json:"nodeupURL,omitempty"`
	KopsPath   string          `json:"kopsPath,omitempty"`
	Kops       release.Release `json:"kops,omitzero"`
	Kubernetes release.Release `json:"kubernetes,omitzero"`
	Tests      release.Release `json:"tests,omitzero"`

	// KopsVersion is what the binary at KopsPath reports, which Kops does not say for one that the job gave.
	KopsVersion string `json:"kopsVersion,omitempty"`

	// FirstKops is the one that made the cluster. Earlier releases did not record it.
	FirstKops KopsBuild `json:"firstKops,omitzero"`

	// Upgrade is zero until one begins. Kops, KopsPath and Kubernetes then hold its new versions.
	Upgrade Upgrade `json:"upgrade,omitzero"`
	// FormerKops are those that upgrades have replaced.
	FormerKops []FormerKops `json:"formerKops,omitempty"`
}

// CheckAccount returns an error if the cluster is known to be in another account than that of the credentials.
func (r Record) CheckAccount(account string) error {
	if r.Account == "" || account == "" || account == r.Account {
		return nil
	}
	return fmt.Errorf("%s was made in the account %s, and the credentials are those of %s: use that account's credentials", r.Cluster, r.Account, account)
}

// WroteSpec reports whether a spec with this creation time is the run's. `kops replace` keeps the time or drops it.
func (r Record) WroteSpec(created time.Time) bool {
	// Both times come from this machine's clock.
	const longestCreate = 15 * time.Minute
	age := r.SpecWritten.Sub(created)
	return !r.SpecWritten.IsZero() && (created.IsZero() || age >= 0 && age < longestCreate)
}

// HasCluster reports whether the run has begun to create a cluster that Down has not deleted.
func (r Record) HasCluster() bool { return r.RunInfo.Run != "" && !r.Deleted }
