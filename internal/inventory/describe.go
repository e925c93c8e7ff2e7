package inventory

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// A person waits for the answer, and the SDKs retry for minutes.
const lookLimit, priceLimit = 30 * time.Second, 10 * time.Second

// Existence says whether a cluster still exists.
type Existence string

// Absent needs a complete answer from the cluster's own account.
const (
	Present Existence = "yes"
	Absent  Existence = "no"
	Unknown Existence = "unknown"
)

// A Cluster is one line of the inventory.
type Cluster struct {
	Name string `json:"name"`
	// Local is set if this machine has its run record.
	Local   bool      `json:"local"`
	Cloud   string    `json:"cloud"`
	Project string    `json:"project,omitempty"`
	Region  string    `json:"region,omitempty"`
	Job     string    `json:"job,omitempty"`
	Created time.Time `json:"created,omitzero"`
	// Expires is zero if Keep is set, or the expiry is unknown.
	Expires    time.Time `json:"expires,omitzero"`
	Keep       bool      `json:"keep"`
	Kops       string    `json:"kopsVersion,omitempty"`
	Kubernetes string    `json:"kubernetesVersion,omitempty"`
	Exists     Existence `json:"exists"`
	// Reason explains Exists, or what is missing from the rest.
	Reason string `json:"reason,omitempty"`
	// Machines is nil if they are unknown, or the cluster does not exist.
	Machines *Machines `json:"machines,omitempty"`
}

// Machines are a cluster's running instances.
type Machines struct {
	Count int            `json:"count"`
	Types map[string]int `json:"types"`
	// Hours adds up the time since each last started.
	Hours float64 `json:"hours"`
	// USDPerHour is their total on-demand price. If a cloud that has prices gives none, NoPrice says why.
	USDPerHour float64 `json:"usdPerHour,omitempty"`
	NoPrice    string  `json:"noPrice,omitempty"`
}

// Describe asks the clouds about all the recorded clusters at once.
func Describe(ctx context.Context, records []record.Record) []Cluster {
	clusters := make([]Cluster, len(records))
	var wg sync.WaitGroup
	for i, rec := range records {
		wg.Go(func() { clusters[i] = describe(ctx, rec) })
	}
	wg.Wait()
	return clusters
}

func describe(ctx context.Context, rec record.Record) Cluster {
	c := Cluster{
		Name: rec.Cluster, Local: true, Cloud: rec.Cloud, Project: rec.Project, Region: rec.Region, Job: rec.Key.Job,
		Created: rec.RunInfo.Created, Kops: cmp.Or(rec.Kops.Version, rec.KopsVersion), Kubernetes: rec.Kubernetes.Version, Exists: Unknown,
	}
	c.setExpiry(rec.RunInfo.Expires, rec.Kept)
	r, err := open(rec)
	var found find.Cluster
	if err == nil {
		lookCtx, cancel := poll.Within(ctx, lookLimit)
		defer cancel()
		found, err = r.look(lookCtx)
	}
	switch {
	case found.Other != nil && found.Exists():
		c.Exists, c.Reason = Present, "another cluster has the name too: "+found.Whose()
	case found.Exists():
		c.Exists = Present
		if err != nil {
			c.Reason = reasonOf(err)
		} else if !found.IsLive() {
			c.Reason = "only leftovers remain"
		}
		// The janitor goes by the tags and the lock, so they override the record.
		if own := r.own(found); err == nil && !own.Expires.IsZero() {
			c.setExpiry(own.Expires, own.Protection == owner.KeepTag)
		}
		c.addMachines(ctx, r.can)
	case err != nil:
		c.Reason = reasonOf(err)
	case found.Other != nil:
		c.Exists, c.Reason = Absent, "another cluster has taken the name: "+found.Whose()
	default:
		c.Exists = Absent
	}
	return c
}

// reasonOf quotes only the first failed listing, since they usually share one cause.
func reasonOf(err error) string {
	if gaps := sweep.GapsIn(err); len(gaps) > 1 {
		return fmt.Sprintf("%s (and %d more failed listings)", step.OneLine(gaps[0].Error()), len(gaps)-1)
	}
	return step.OneLine(err.Error())
}

func (c *Cluster) setExpiry(expires time.Time, keep bool) {
	c.Expires, c.Keep = expires.UTC(), keep
	if keep {
		c.Expires = time.Time{}
	}
}

func (c *Cluster) addMachines(ctx context.Context, can cloud.Capabilities) {
	if can.Instances == nil {
		return
	}
	listCtx, cancel := poll.Within(ctx, lookLimit)
	defer cancel()
	instances, err := can.Instances(listCtx)
	if err != nil {
		c.Reason = cmp.Or(c.Reason, step.OneLine(err.Error()))
		return
	}
	m := &Machines{Count: len(instances), Types: map[string]int{}}
	for _, instance := range instances {
		m.Types[instance.Type]++
		if !instance.Started.IsZero() {
			m.Hours += max(0, time.Since(instance.Started).Hours())
		}
	}
	m.Hours, c.Machines = math.Round(m.Hours*100)/100, m
	if can.HourlyPrice == nil || len(instances) == 0 {
		return
	}
	priceCtx, cancel := poll.Within(ctx, priceLimit)
	defer cancel()
	if price, err := can.HourlyPrice(priceCtx, instances); err != nil {
		m.NoPrice = step.OneLine(err.Error())
	} else {
		m.USDPerHour = math.Round(price*1e6) / 1e6
	}
}
