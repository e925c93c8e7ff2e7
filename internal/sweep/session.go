package sweep

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// parallelism bounds the deletions in flight, and listsAtOnce the listings.
const parallelism, listsAtOnce = 8, 16

// A session holds the latest listing of each kind in each region.
type session struct {
	lister Lister
	kinds  []Kind
	target Target
	// scopes start with the global one.
	scopes []*Scope
	lists  []*kindList
	// contested is set once a listing has shown another cluster with the same name.
	contested bool
	// sawMachines is set once a listing has shown the machines of a run that may be deleted.
	sawMachines bool
}

func newSession(ctx context.Context, lister Lister, target Target) (*session, error) {
	kinds, err := lister.Kinds(ctx)
	if err != nil {
		return nil, err
	}
	// The scopes share one copy, to which remember adds.
	labels := map[string]string{}
	maps.Copy(labels, target.Labels)
	target.Labels = labels
	s := &session{lister: lister, kinds: kinds, target: target}
	for _, region := range append([]string{""}, union(target.Regions)...) {
		s.scopes = append(s.scopes, &Scope{Target: target, Region: region, Addresses: map[string]bool{}})
	}
	for _, k := range kinds {
		for _, scope := range s.scopes {
			if k.Global == (scope.Region == "") && target.wants(k) {
				s.lists = append(s.lists, &kindList{kind: k, scope: scope})
			}
		}
	}
	return s, nil
}

// refresh lists every kind, or only those that were not known to be empty.
func (s *session) refresh(ctx context.Context, everything bool) {
	for _, scope := range s.scopes {
		scope.Pass++
	}
	due := func(l *kindList) bool { return everything || len(l.resources)+len(l.gaps) > 0 }
	s.list(ctx, func(l *kindList) bool { return due(l) && l.kind.Role != RoleBucket && l.kind.Role != RoleRecord })
	// Buckets come second, because the tags of the other resources give their names.
	s.list(ctx, func(l *kindList) bool { return due(l) && l.kind.Role == RoleBucket })
	// Records come last, because the spec and the addresses identify them. Route 53 allows a
	// whole account only a few calls a second, so they are not listed again while machines terminate.
	machinesRemain := len(s.owned(Role.isCompute)) > 0
	s.list(ctx, func(l *kindList) bool { return due(l) && l.kind.Role == RoleRecord && (everything || !machinesRemain) })
}

func (s *session) list(ctx context.Context, wanted func(*kindList) bool) {
	var group errgroup.Group
	group.SetLimit(listsAtOnce)
	// The last kinds, stores and identities, take the most calls, so they start first.
	for _, l := range slices.Backward(s.lists) {
		if wanted(l) {
			group.Go(func() error { l.refresh(ctx, s.lister); return nil })
		}
	}
	_ = group.Wait()
	s.remember()
}

// remember saves what the listed resources reveal about others, such as bucket names, before they are deleted.
func (s *session) remember() {
	global := s.scopes[0]
	for _, l := range s.lists {
		for _, r := range l.resources {
			if r.Unrelated {
				continue
			}
			global.AddRun(r.Tags)
			if isAlwaysTagged(r) {
				maps.Copy(global.Labels, r.Tags)
			}
			for _, address := range r.Addresses {
				global.Addresses[strings.ToLower(strings.TrimSuffix(address, "."))] = true
			}
			if r.DNS != DNSUnknown && global.DNS != DNSPublished {
				global.DNS = r.DNS
			}
			isForeign := s.isForeign(r)
			if isForeign && r.Evidence().ShowsCluster() {
				s.contested = true
			}
			if !isForeign && r.Role.isCompute() && owner.Run(r.Tags) != "" {
				s.sawMachines = true
			}
		}
	}
}

func (s *session) isForeign(r Resource) bool { return s.target.Foreign != nil && s.target.Foreign(r) }

// partition splits a list's resources into those to delete and those to keep.
func (s *session) partition(l *kindList) (owned, kept []Resource) {
	for _, r := range l.resources {
		mayBeEithers := s.contested && owner.Run(r.Tags) == ""
		if !r.Unrelated && (s.isForeign(r) || mayBeEithers) {
			r.Problem = "another cluster has the same name"
		}
		if r.Problem == "" {
			owned = append(owned, r)
		} else {
			kept = append(kept, r)
		}
	}
	return owned, kept
}

// owned returns the resources to delete that have one of the selected roles.
func (s *session) owned(selected func(Role) bool) (all []Resource) {
	for _, l := range s.lists {
		if owned, _ := s.partition(l); selected(l.kind.Role) {
			all = append(all, owned...)
		}
	}
	return all
}

func (s *session) listing() Listing {
	listing := Listing{DNS: s.scopes[0].DNS, Claimed: s.scopes[0].Claimed, Labels: s.scopes[0].Labels}
	for _, l := range s.lists {
		owned, kept := s.partition(l)
		listing.Owned = append(listing.Owned, readOnly(owned)...)
		listing.Kept = append(listing.Kept, readOnly(kept)...)
		listing.Unknown = append(listing.Unknown, l.gaps...)
		for _, gap := range l.tolerated {
			listing.Warnings = append(listing.Warnings, "went on without "+gap.Error())
		}
	}
	// A file in one of the run's own buckets is deleted with the bucket.
	listing.Kept = slices.DeleteFunc(listing.Kept, func(file Resource) bool {
		return file.Role == RoleState && slices.ContainsFunc(listing.Owned, func(bucket Resource) bool {
			return bucket.Role == RoleBucket && strings.HasPrefix(file.ID, bucket.Store+"/")
		})
	})
	return listing
}

func readOnly(resources []Resource) []Resource {
	for i := range resources {
		resources[i].Delete = nil
	}
	return resources
}

func (s *session) listError() error {
	var gaps Gaps
	for _, l := range s.lists {
		gaps = append(gaps, l.gaps...)
	}
	if len(gaps) == 0 {
		return nil
	}
	return &UnknownError{s.target.Cluster, gaps}
}

// A kindList is the latest listing of one kind in one scope.
type kindList struct {
	kind      Kind
	scope     *Scope
	resources []Resource
	// stale is set if the latest listing failed as a whole, and resources are from the one before.
	stale           bool
	gaps, tolerated Gaps
}

func (l *kindList) refresh(ctx context.Context, lister Lister) {
	resources, err := l.kind.List(ctx, l.scope)
	gaps := GapsIn(err)
	l.stale = err != nil && gaps == nil
	if l.stale {
		unread, _ := errors.AsType[UnreadError](err)
		gaps = Gaps{{ID: unread.ID, Err: err}}
	} else {
		for i, r := range resources {
			resources[i].Kind = l.kind.Name
			resources[i].Role = l.kind.Role
			resources[i].Region = cmp.Or(r.Region, l.scope.Region)
		}
		l.resources = resources
	}
	l.gaps, l.tolerated = nil, nil
	hidesKnownResources := l.stale && len(l.resources) > 0
	mayTolerate := l.scope.Tolerate != nil && !hidesKnownResources
	for _, gap := range gaps {
		gap = NewGap(lister, l.kind.Name, l.scope.Region, gap.ID, gap.Err)
		gap.Role = l.kind.Role
		if mayTolerate && l.scope.Tolerate(gap) {
			l.tolerated = append(l.tolerated, gap)
		} else {
			l.gaps = append(l.gaps, gap)
		}
	}
}
