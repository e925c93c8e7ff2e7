// Package sweeptest is an in-memory sweep.Provider for tests. It holds the resources of one cluster.
package sweeptest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// Cluster is the name of that cluster.
const Cluster = "c.k8s.local"

// Noon is the time that the ages of resources count back from.
var Noon = time.Date(2026, 8, 1, 12, 0, 0, 0, time.UTC)

// The errors that a test can inject. Any other is transient.
var (
	ErrDenied    = errors.New("denied")
	ErrProtected = errors.New("protected")
	ErrInUse     = errors.New("in use")
)

var kinds = []sweep.Kind{
	{Name: "group", Role: sweep.RoleGroup, Slow: true},
	{Name: "instance", Role: sweep.RoleInstance, Slow: true, After: []string{"group"}},
	{Name: "volume", After: []string{"instance"}},
	{Name: "network", Role: sweep.RoleNetwork, After: []string{"instance"}},
	{Name: "queue"},
	{Name: "identity", Role: sweep.RoleIdentity, Global: true, After: []string{"instance"}},
	{Name: "record", Role: sweep.RoleRecord, Global: true, After: []string{"instance"}},
	{Name: "spec", Role: sweep.RoleState, Global: true},
	{Name: "bucket", Role: sweep.RoleBucket, Global: true, After: []string{"spec"}},
}

// Resources reads resources that are written as KIND/REGION/MAKER/AGE and separated by spaces. MAKER is "person",
// "upstream", or the ID of a run of the job "job", which expires after 12 hours. All parts but KIND may be empty or left out.
func Resources(specs string) (resources []sweep.Resource) {
	for spec := range strings.FieldsSeq(specs) {
		parts := strings.Split(spec+"///", "/")
		kind, maker := kinds[slices.IndexFunc(kinds, func(k sweep.Kind) bool { return k.Name == parts[0] })], parts[2]
		age, _ := time.ParseDuration(parts[3])
		r := sweep.Resource{
			Kind: kind.Name, Role: kind.Role, ID: spec, Region: parts[1], Created: Noon.Add(-age), Tags: map[string]string{},
			HasSpec: kind.Role == sweep.RoleState, Labelled: kind.Role == sweep.RoleIdentity,
		}
		switch {
		case kind.Role == sweep.RoleRecord:
			r.Tags = nil
		case maker == "upstream":
			r.Tags = map[string]string{"group": "sig-cluster-lifecycle", "subproject": "kops"}
		case maker != "" && maker != "person":
			r.Tags = owner.RunInfo{Run: maker, Job: "job", Created: r.Created, Expires: r.Created.Add(owner.DefaultTTL)}.Tags()
		}
		resources = append(resources, r)
	}
	return resources
}

// An Account has the regions "near", which is the likely one, and "far". A slow kind takes a minute to delete.
type Account struct {
	// Errors give the error of "list KIND", "delete KIND" and "search REGION".
	Errors map[string]error
	// Collisions is the answer of NameCollisions.
	Collisions []string

	mu        sync.Mutex
	resources []sweep.Resource
	goneAt    map[string]time.Time
	calls     map[string]int
}

var _ sweep.Provider = (*Account)(nil)

// New returns an account with the Resources of specs.
func New(specs string) *Account {
	return &Account{resources: Resources(specs), goneAt: map[string]time.Time{}, calls: map[string]int{}}
}

func (a *Account) call(name string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls[name]++
	return a.Errors[name]
}

// Calls counts the calls with a name, in the form of the keys of Errors.
func (a *Account) Calls(name string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.calls[name]
}

func (a *Account) existing() (resources []sweep.Resource) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, r := range a.resources {
		at, deleted := a.goneAt[r.ID]
		if r.Going = deleted; !deleted || time.Now().Before(at) {
			resources = append(resources, r)
		}
	}
	return resources
}

// Left returns the specs of the resources that still exist.
func (a *Account) Left() string {
	var specs []string
	for _, r := range a.existing() {
		specs = append(specs, r.ID)
	}
	return strings.Join(specs, " ")
}

// Kinds implements sweep.Lister.
func (a *Account) Kinds(context.Context) ([]sweep.Kind, error) {
	all := slices.Clone(kinds)
	for i, kind := range all {
		all[i].List = func(_ context.Context, scope *sweep.Scope) (found []sweep.Resource, err error) {
			if err := a.call("list " + kind.Name); err != nil || scope.Cluster != Cluster {
				return nil, err
			}
			for _, r := range a.existing() {
				if r.Kind == kind.Name && (kind.Global || r.Region == scope.Region) {
					r.Delete = func(context.Context) error { return a.delete(kind, r.ID) }
					found = append(found, r)
				}
			}
			return found, nil
		}
	}
	return all, nil
}

func (a *Account) delete(kind sweep.Kind, id string) error {
	if err := a.call("delete " + kind.Name); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.goneAt[id] = time.Now(); kind.Slow {
		a.goneAt[id] = time.Now().Add(time.Minute)
	}
	return nil
}

// Classify implements sweep.Lister.
func (*Account) Classify(_ string, err error) (sweep.ErrorClass, string) {
	for known, class := range map[error]sweep.ErrorClass{ErrDenied: sweep.Denied, ErrProtected: sweep.Protected, ErrInUse: sweep.InUse} {
		if errors.Is(err, known) {
			return class, known.Error()
		}
	}
	return sweep.Transient, ""
}

// Account implements sweep.Searcher.
func (*Account) Account(context.Context) (string, error) { return "1", nil }

// StoreScheme implements sweep.Searcher.
func (*Account) StoreScheme() string { return "s3://" }

// SearchPermissions implements sweep.Searcher.
func (*Account) SearchPermissions() string { return "searches" }

// LikelyRegions implements sweep.Searcher.
func (*Account) LikelyRegions(context.Context) ([]string, error) { return []string{"near"}, nil }

// EnabledRegions implements sweep.Searcher.
func (*Account) EnabledRegions(context.Context, ...string) ([]string, error) {
	return []string{"near", "far"}, nil
}

// Locate implements sweep.Searcher.
func (a *Account) Locate(_ context.Context, cluster string, regions []string) (hits []string, err error) {
	var gaps sweep.Gaps
	for _, region := range regions {
		if err := a.call("search " + region); err != nil {
			gaps = append(gaps, sweep.NewGap(a, "", region, "", err))
		} else if cluster == Cluster && slices.ContainsFunc(a.existing(), func(r sweep.Resource) bool { return r.Region == region }) {
			hits = append(hits, region)
		}
	}
	return hits, gaps.Err()
}

// Discover implements sweep.Searcher.
func (a *Account) Discover(ctx context.Context, regions, _ []string) ([]sweep.Target, error) {
	hits, err := a.Locate(ctx, Cluster, regions)
	return []sweep.Target{{Cluster: Cluster, Regions: hits}}, err
}

// Names implements sweep.Searcher.
func (*Account) Names(context.Context, string, []string) (map[string]owner.RunInfo, error) {
	return map[string]owner.RunInfo{Cluster: {}}, nil
}

// NameCollisions implements sweep.KopsChecker.
func (a *Account) NameCollisions(context.Context, sweep.Target) ([]string, error) {
	return a.Collisions, nil
}

// FindBlockers implements sweep.KopsChecker.
func (*Account) FindBlockers(context.Context, sweep.Target) (sweep.Blockers, error) {
	return sweep.Blockers{}, nil
}

// DeletedByKops implements sweep.KopsChecker.
func (*Account) DeletedByKops(_ string, gap sweep.Gap) bool { return gap.Kind == "queue" }

// Now implements sweep.Searcher.
func (*Account) Now(context.Context) (time.Time, error) { return Noon, nil }

// Lock implements sweep.Searcher.
func (*Account) Lock(context.Context, string, string) (owner.LockObject, error) {
	return nil, errors.ErrUnsupported
}
