// Package record stores what separate invocations of one run must agree on.
package record

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/safefile"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// Format is the version of the file. Adding a field does not change it.
const Format = 1

const fileName = "record.json"

// A Key identifies a run when the command line names no cluster.
type Key struct {
	Job   string `json:"job,omitempty"`
	Pull  string `json:"pull,omitempty"`
	Build string `json:"build,omitempty"`
}

// KeyOf reads the key from Prow's variables.
func KeyOf(env environ.Env) Key {
	key := Key{Job: env.Get("JOB_NAME"), Build: env.Get("BUILD_ID")}
	if env.Get("JOB_TYPE") == "presubmit" {
		key.Pull = env.Get("PULL_NUMBER")
	}
	return key
}

// A Record is written before each thing that it names is created. It holds no secret.
type Record struct {
	Format  int    `json:"format"`
	Cluster string `json:"cluster"`
	Key     Key    `json:"key"`
	// Named is set if the job chose the cluster's name.
	Named   bool      `json:"named,omitempty"`
	Updated time.Time `json:"updated"`
	// RunInfo is zero until Up is about to create something.
	RunInfo owner.RunInfo `json:"stamp,omitzero"`
	// Kept is set once the cluster has been tagged to be kept until Down.
	Kept bool `json:"kept,omitempty"`
	// Account is the one that holds the cluster, on a cloud without projects. Earlier releases did not record it.
	Account string `json:"account,omitempty"`
	// NameTaken is set if Up found that another run or a person has the name.
	NameTaken bool `json:"nameTaken,omitempty"`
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

	// Upgrade is zero until one begins. Kops, KopsPath and Kubernetes then hold its new versions.
	Upgrade Upgrade `json:"upgrade,omitzero"`
	// FormerKops are those that upgrades have replaced.
	FormerKops []FormerKops `json:"formerKops,omitempty"`
}

// CheckAccount returns an error if the cluster is known to be in another account than that of the credentials.
func (r Record) CheckAccount(account string) error {
	if r.Account == "" || account == r.Account {
		return nil
	}
	return fmt.Errorf("%s was made in the account %s, and the credentials are those of %s: use that account's credentials", r.Cluster, r.Account, account)
}

// A Store keeps one directory for each cluster: its record, and its keys and other state.
type Store struct {
	root string
	// warned holds the paths of the damaged records that have been reported.
	warned *sync.Map
}

// Open returns the store in the user's state directory. It touches no file.
func Open(env environ.Env) Store {
	return Store{filepath.Join(env.StateDir(), "clusters"), &sync.Map{}}
}

// Dir is the cluster's directory.
func (s Store) Dir(cluster string) string { return filepath.Join(s.root, filepath.Base(cluster)) }

// Load returns the cluster's record, or a zero one. A record that cannot be
// read counts as none, with a warning: cloud tags are enough for clean-up.
func (s Store) Load(cluster string) Record {
	var r Record
	path := filepath.Join(s.Dir(cluster), fileName)
	err := safefile.ReadJSON(path, &r)
	if err == nil && r.Format != Format {
		err = fmt.Errorf("%s has format %d, and this release reads format %d", path, r.Format, Format)
	}
	if err != nil {
		if errors.Is(err, fs.ErrNotExist) {
			return Record{}
		}
		if _, repeated := s.warned.LoadOrStore(path, true); !repeated {
			klog.Warningf("going on without the run record: %v", err)
		}
		return Record{}
	}
	return r
}

// All returns the records of this machine's clusters.
func (s Store) All() (all []Record) {
	dirs, _ := os.ReadDir(s.root) // No directory, no records.
	for _, dir := range dirs {
		if !dir.IsDir() {
			continue
		}
		if r := s.Load(dir.Name()); r.Cluster != "" {
			all = append(all, r)
		}
	}
	return all
}

// Find returns the latest record of a run with this key, or a zero one.
func (s Store) Find(key Key) Record {
	var found Record
	for _, r := range s.All() {
		if r.answersTo(key) && r.Updated.After(found.Updated) {
			found = r
		}
	}
	return found
}

// WroteSpec reports whether a spec with this creation time is the run's. `kops replace` keeps the time or drops it.
func (r Record) WroteSpec(created time.Time) bool {
	return !r.SpecWritten.IsZero() && !created.After(r.SpecWritten)
}

// answersTo reports whether an invocation that has this key and names no cluster refers to this record.
// Without a build ID, it never refers to a cluster that was named explicitly.
func (r Record) answersTo(key Key) bool { return r.Key == key && (key.Build != "" || !r.Named) }

// Start writes r in place of any record of its cluster.
func (s Store) Start(ctx context.Context, r Record) error {
	return s.locked(ctx, func() error { return s.write(r) })
}

// Update writes r, unless a newer run has taken over the cluster's record.
func (s Store) Update(ctx context.Context, r Record) error {
	return s.ifStill(ctx, r, func() error { return s.write(r.withExtension(s.Load(r.Cluster))) })
}

// Remove deletes the cluster's directory, unless a newer run has taken it over.
func (s Store) Remove(ctx context.Context, r Record) error {
	return s.ifStill(ctx, r, func() error { return os.RemoveAll(s.Dir(r.Cluster)) })
}

func (s Store) ifStill(ctx context.Context, r Record, do func() error) error {
	return s.locked(ctx, func() error {
		if stored := s.Load(r.Cluster).RunInfo.Run; stored != "" && stored != r.RunInfo.Run {
			return nil
		}
		return do()
	})
}

func (s Store) write(r Record) error {
	r.Format, r.Updated = Format, time.Now()
	return safefile.WriteJSON(filepath.Join(s.Dir(r.Cluster), fileName), r, 0o600)
}
