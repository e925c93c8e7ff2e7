// Package janitor finds the e2e clusters in an AWS account, and deletes the abandoned ones.
package janitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/sweep"
)

// atOnce is how many clusters are handled together. The account's jobs need its rate limits too.
const atOnce = 4

// Options say where to look and what to delete.
type Options struct {
	// Account, if set, must be the credentials' own.
	Account         string
	Regions, Stores []string
	OlderThan       time.Duration
	// HonourExpiry also spares a cluster whose own expiry has not come.
	HonourExpiry bool
	Delete       bool
	// Limit bounds the deletion of one cluster.
	Limit time.Duration
}

// What the janitor does with a cluster.
const (
	Spared      = "spared"
	WouldDelete = "would delete"
	Deleted     = "deleted"
	Failed      = "failed"
)

// A Cluster is one that an e2e run made.
type Cluster struct {
	Name    string    `json:"name"`
	Regions []string  `json:"regions"`
	Job     string    `json:"job,omitempty"`
	Created time.Time `json:"created,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// Resources counts by kind.
	Resources map[string]int `json:"resources"`
	Action    string         `json:"action"`
	Reason    string         `json:"reason,omitempty"`
}

// A Result is the account's e2e clusters.
type Result struct {
	Account  string    `json:"account"`
	Clusters []Cluster `json:"clusters"`
}

// Run returns what it found and did, even with an error.
func Run(ctx context.Context, options Options) (Result, error) {
	cloud := new(aws.Cloud)
	account, err := cloud.Account(ctx)
	if err != nil {
		return Result{}, err
	}
	if options.Account != "" && options.Account != account {
		return Result{}, fmt.Errorf("--account is %s, and the credentials are those of %s", options.Account, account)
	}
	cfg, err := cloud.Config(ctx, "")
	if err != nil {
		return Result{}, err
	}
	enabled, err := cloud.EnabledRegions(ctx)
	if err != nil {
		return Result{}, err
	}
	for _, region := range options.Regions {
		if !slices.Contains(enabled, region) {
			return Result{}, fmt.Errorf("--regions: %q is not one of the account's regions", region)
		}
	}
	// All regions are searched even so: deleting only a cluster's IAM roles and records would break it.
	targets, searchErr := sweep.Discover(ctx, cfg, enabled, options.Stores)

	clusters, errs := make([]Cluster, len(targets)), make([]error, len(targets))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, target := range targets {
		group.Go(func() error { clusters[i], errs[i] = options.handle(ctx, cloud, target); return nil })
	}
	_ = group.Wait()
	clusters = slices.DeleteFunc(clusters, func(c Cluster) bool { return c.Name == "" })
	return Result{account, append([]Cluster{}, clusters...)}, errors.Join(searchErr, errors.Join(errs...))
}

// handle returns a zero Cluster for one that is no e2e cluster, or lies outside the regions.
func (o Options) handle(ctx context.Context, cloud *aws.Cloud, target sweep.Target) (Cluster, error) {
	cfg, err := cloud.Config(ctx, "")
	if err != nil {
		return Cluster{}, err
	}
	listing, err := sweep.List(ctx, cfg, target)
	if err != nil {
		return Cluster{}, fmt.Errorf("%s: %w", target.Cluster, err)
	}
	for _, warning := range listing.Warnings {
		klog.Warningf("%s: %s", target.Cluster, step.Calm(warning))
	}
	c := o.judge(target, listing, time.Now())
	if c.Action != WouldDelete || !o.Delete {
		return c, nil
	}
	ctx, cancel := poll.Within(ctx, o.Limit)
	defer cancel()
	target.Foreign = aws.Newcomer(listing)
	if _, err := sweep.Sweep(ctx, cfg, target, sweep.Options{}); err != nil {
		c.Action = Failed
		return c, err
	}
	c.Action = Deleted
	return c, nil
}

// judge goes by the youngest run of the name, so that an old run's leftovers never doom a new cluster.
func (o Options) judge(target sweep.Target, listing sweep.Listing, now time.Time) Cluster {
	c := Cluster{Name: target.Cluster, Regions: append([]string{}, target.Regions...), Resources: map[string]int{}, Action: Spared}
	slices.Sort(c.Regions)
	var e2e, kept, handMade, undated bool
	for _, r := range slices.Concat(listing.Owned, listing.Kept) {
		c.Resources[r.Kind]++
		stamp, marked := owner.Read(r.Tags)
		kept = kept || owner.Kept(r.Tags)
		handMade = handMade || !marked && (r.Kind == sweep.KindGroup || r.Kind == sweep.KindVPC || r.HasSpec)
		undated = undated || stamp.Run != "" && stamp.Created.IsZero()
		if !marked {
			continue
		}
		e2e, c.Job = true, cmp.Or(c.Job, stamp.Job)
		if created := cmp.Or(stamp.Created, r.Created); created.After(c.Created) {
			c.Created, c.Expires, c.Job = created, stamp.Expires, cmp.Or(stamp.Job, c.Job)
		}
	}
	inRegions := len(o.Regions) == 0 || slices.ContainsFunc(c.Regions, func(r string) bool { return slices.Contains(o.Regions, r) })
	switch {
	case !e2e || !inRegions:
		return Cluster{}
	case kept:
		c.Reason = "it is tagged " + owner.KeepTag
	case handMade:
		c.Reason = "a cluster that no e2e run made has the same name"
	case undated || c.Created.IsZero():
		c.Created, c.Reason = time.Time{}, "its age is unknown"
	case now.Sub(c.Created) < o.OlderThan:
		c.Reason = "it is younger than " + o.OlderThan.String()
	case o.HonourExpiry && c.Expires.After(now):
		c.Reason = "it has not expired"
	default:
		c.Action = WouldDelete
	}
	return c
}
