package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubetest2kops/kubetest2-kops/internal/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/remove"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// glancesAtOnce is how many clusters are looked at concurrently. Only atOnce of them are listed in full, which takes the
// services whose rate limits the account's jobs share.
const glancesAtOnce = 16

// JanitorOptions say where to look and what to delete.
type JanitorOptions struct {
	// Account, if set, must match the account of the credentials.
	Account         string
	Regions, Stores []string
	OlderThan       time.Duration
	// Force lets OlderThan override an expiry.
	Force  bool
	Delete bool
	// Limit bounds the deletion of one cluster.
	Limit time.Duration
}

// What the janitor does with a cluster.
const (
	spared      = "spared"
	WouldDelete = "would delete"
	deleted     = "deleted"
	failed      = "failed"
)

const incomplete = "the search was not complete"

// A Visited is one that an e2e run made.
type Visited struct {
	Name    string    `json:"name"`
	Regions []string  `json:"regions"`
	Job     string    `json:"job,omitempty"`
	Created time.Time `json:"created,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// Keep is set if the cluster is tagged to be kept.
	Keep bool `json:"keep,omitempty"`
	// Resources counts by kind. For a live cluster that is spared, it has only the machines, the network and the state.
	Resources map[string]int `json:"resources"`
	Action    string         `json:"action"`
	Reason    string         `json:"reason,omitempty"`
	// Kept is what a deletion left alone, each with the reason.
	Kept []string `json:"kept,omitempty"`
}

// A JanitorResult is the account's e2e clusters.
type JanitorResult struct {
	Account  string    `json:"account"`
	Clusters []Visited `json:"clusters"`
	// Now is the cloud's time, or zero.
	Now time.Time `json:"-"`
}

// Janitor returns what it found and did, even with an error.
func Janitor(ctx context.Context, provider sweep.Provider, options JanitorOptions) (JanitorResult, error) {
	account, err := provider.Account(ctx)
	if err != nil {
		return JanitorResult{}, err
	}
	if options.Account != "" && options.Account != account {
		return JanitorResult{}, fmt.Errorf("--account is %s, and the credentials are those of %s", options.Account, account)
	}
	enabled, err := provider.EnabledRegions(ctx, options.Regions...)
	if err != nil {
		return JanitorResult{}, err
	}
	for _, region := range options.Regions {
		if !slices.Contains(enabled, region) {
			return JanitorResult{}, fmt.Errorf("--regions: %q is not one of the account's regions", region)
		}
	}
	// Search all regions, even with --regions: deleting the global resources of a cluster that runs elsewhere
	// would break it.
	targets, err := provider.Discover(ctx, enabled, options.Stores)
	gaps := sweep.GapsIn(err).Without(options.tolerates)
	j := &janitor{JanitorOptions: options, provider: provider, unsearched: len(gaps) < len(sweep.GapsIn(err))}
	j.fullListings = make(chan struct{}, atOnce)
	// One resource that is denied hides no part of another cluster. Nor does one bucket: its own cluster's tags name it.
	j.searchFailed = slices.ContainsFunc(gaps, func(gap sweep.Gap) bool {
		isHarmless := gap.Denied() || gap.Role == sweep.RoleBucket
		return gap.ID == "" || !isHarmless
	})

	clusters := make([]Visited, len(targets))
	errs := make([]error, len(targets))
	var group errgroup.Group
	group.SetLimit(glancesAtOnce)
	for i, target := range targets {
		group.Go(func() error { clusters[i], errs[i] = j.handle(ctx, target); return nil })
	}
	_ = group.Wait()
	if j.searchFailed {
		errs = append(errs, fmt.Errorf("the search failed, so nothing was deleted (if a policy denies some regions, name the others in --regions): %w", gaps))
	} else {
		errs = append(errs, gaps.Err())
	}
	clusters = slices.DeleteFunc(clusters, func(c Visited) bool { return c.Name == "" })
	now, _ := provider.Now(ctx) // Without it, the ages are unknown.
	return JanitorResult{Account: account, Clusters: append([]Visited{}, clusters...), Now: now}, errors.Join(errs...)
}

// tolerates accepts a denial outside --regions.
func (o JanitorOptions) tolerates(gap sweep.Gap) bool {
	return gap.Denied() && !o.isInScope(gap.Region)
}

type janitor struct {
	JanitorOptions
	provider sweep.Provider
	// unsearched is set if a gap in the search was tolerated, and searchFailed if one was not.
	unsearched, searchFailed bool
	// fullListings has an entry for each cluster that is being listed in full.
	fullListings chan struct{}
}

// handle lists one cluster, and deletes it if it is due. It returns a zero Cluster for one that is not an e2e
// cluster, or is outside the regions.
func (j *janitor) handle(ctx context.Context, target sweep.Target) (Visited, error) {
	target.FollowsStores = true
	// Discover has read every bucket, and reports those that it could not.
	target.Tolerate = func(gap sweep.Gap) bool { return errors.Is(gap, sweep.ErrOtherBucket) }
	query := find.Query{Caller: owner.Caller{IgnoreExpiry: j.Force}, Sweeper: j.provider}
	if c, isSpared := j.glance(ctx, query, target); isSpared {
		return c, nil
	}
	j.fullListings <- struct{}{}
	defer func() { <-j.fullListings }()
	query.List = func(ctx context.Context) (sweep.Found, error) { return find.List(ctx, j.provider, target) }
	found, err := query.Judge(ctx)
	if j.Delete && found.InUse && j.decide(found, j.unsearched).Reason == found.Reason {
		query.Waits = true
		found, err = query.Judge(ctx)
	}
	c := j.decide(found, j.unsearched)
	// Ignore denials for a cluster outside --regions, which is not deleted anyway.
	if err != nil && found.Unknown.AllDenied() &&
		slices.ContainsFunc(found.Target.Regions, func(region string) bool { return !j.isInScope(region) }) {
		err = nil
	}
	if c.Action == WouldDelete && (err != nil || j.searchFailed) {
		c.Action, c.Reason = spared, incomplete
	}
	if c.Action != WouldDelete || !j.Delete {
		return c, err
	}
	// The steps of clusters that are deleted together would only clutter the log.
	silent := step.WithTrace(ctx, &step.Trace{})
	result, err := remove.Cluster(silent, found, remove.Options{By: "the janitor", Limit: j.Limit})
	for _, r := range result.Report.Kept {
		c.Kept = append(c.Kept, r.String())
	}
	c.Action = deleted
	if err != nil {
		c.Action = failed
	}
	return c, err
}

// glance spares a live cluster by its machines, its network and its state alone. Most of an account's clusters are
// such, and sparing one needs no proof.
func (j *janitor) glance(ctx context.Context, query find.Query, target sweep.Target) (c Visited, isSpared bool) {
	query.List = func(ctx context.Context) (sweep.Found, error) {
		return find.List(ctx, j.provider, target, sweep.RoleGroup, sweep.RoleInstance, sweep.RoleNetwork, sweep.RoleTemplate, sweep.RoleState)
	}
	found, err := query.Judge(ctx)
	if err != nil || found.Other == nil || !found.Other.Live || found.InUse && j.Delete {
		return Visited{}, false
	}
	c = j.decide(found, j.unsearched)
	return c, c.Name != ""
}
