package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"golang.org/x/sync/errgroup"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// parallelism bounds the calls in flight.
const parallelism = 8

// A session holds the latest listing of each kind in each region.
type session struct {
	target    Target
	scopes    []*scope
	cells     []*cell
	contested bool
}

func newSession(cfg aws.Config, target Target) *session {
	s := &session{target: target}
	for _, region := range slices.Compact(slices.Sorted(slices.Values(append([]string{""}, target.Regions...)))) {
		s.scopes = append(s.scopes, &scope{Target: target, cfg: awsx.In(cfg, region), region: region})
	}
	for _, k := range kinds {
		for _, scope := range s.scopes {
			if k.global == (scope.region == "") && (target.Kinds == nil || slices.Contains(target.Kinds, k.name)) {
				s.cells = append(s.cells, &cell{kind: k, scope: scope})
			}
		}
	}
	return s
}

// refresh lists every kind, or only those that were not known to be empty.
func (s *session) refresh(ctx context.Context, everything bool) {
	for _, scope := range s.scopes {
		scope.tagIndex = sync.OnceValues(func() (tagIndex, error) { return readTagIndex(ctx, scope.cfg, scope.Cluster) })
	}
	// Buckets come second, because the tags of the rest tell their names.
	for _, buckets := range []bool{false, true} {
		var group errgroup.Group
		group.SetLimit(parallelism)
		for _, c := range s.cells {
			if (c.kind.name == KindBucket) == buckets && (everything || len(c.resources) > 0 || c.failed()) {
				group.Go(func() error { c.list(ctx); return nil })
			}
		}
		_ = group.Wait()
		s.learn()
	}
}

func (s *session) learn() {
	global := s.scopes[0]
	for _, c := range s.cells {
		for _, r := range c.resources {
			if stamp, _ := owner.Read(r.Tags); stamp.Buckets != "" && !slices.Contains(global.stamps, stamp) {
				global.stamps = append(global.stamps, stamp)
			}
			s.contested = s.contested || r.Kind != KindBucket && s.isForeign(r)
		}
	}
}

func (s *session) isForeign(r Resource) bool { return s.target.Foreign != nil && s.target.Foreign(r) }

// sort splits a cell's resources into those to delete and those to keep.
func (s *session) sort(c *cell) (owned, kept []Resource) {
	for _, r := range c.resources {
		if s.isForeign(r) || s.contested && owner.Run(r.Tags) == "" {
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

func (s *session) listing() Listing {
	listing := Listing{Contested: s.contested}
	for _, c := range s.cells {
		owned, kept := s.sort(c)
		listing.Owned, listing.Kept = append(listing.Owned, owned...), append(listing.Kept, kept...)
		if awsx.IsDenied(c.err) {
			listing.Warnings = append(listing.Warnings, fmt.Sprintf("not allowed to list %s: %s", c, awsx.Code(c.err)))
		}
	}
	return listing
}

// listError names the first failure of each error code: one cause usually fails every kind.
func (s *session) listError() error {
	var errs []error
	seen := map[string]bool{}
	for _, c := range s.cells {
		if code := awsx.Code(c.err); c.failed() && !seen[code] {
			seen[code] = true
			errs = append(errs, fmt.Errorf("listing %s: %w", c, c.err))
		}
	}
	return errors.Join(errs...)
}

type cell struct {
	kind      kind
	scope     *scope
	resources []Resource
	err       error
}

func (c *cell) String() string {
	if c.scope.region == "" {
		return c.kind.name
	}
	return c.kind.name + " in " + c.scope.region
}

func (c *cell) failed() bool { return c.err != nil && !awsx.IsDenied(c.err) }

func (c *cell) list(ctx context.Context) {
	candidates, err := c.kind.list(ctx, c.scope)
	if c.err = err; err != nil {
		return // What was seen before is still the best knowledge.
	}
	c.resources = nil
	for _, r := range candidates {
		owned, doubt := true, ""
		if r.Tags != nil {
			owned, doubt = ownership(r.Tags, c.scope.Cluster)
		}
		if r.Kind = c.kind.name; doubt != "" {
			r.Problem = doubt
		}
		if r.Region == "" {
			r.Region = c.scope.region
		}
		if owned {
			c.resources = append(c.resources, r)
		}
	}
}
