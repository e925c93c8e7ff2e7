package gce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// A session is one List or Sweep. Ownership depends on references between collections, so it lists them together.
type session struct {
	Sweeper
	api     apiClients
	storage *Storage

	mu sync.Mutex
	// machines has only the machine collections, and everything has all. Each is from the pass in its key.
	machines, everything map[int]func() snapshot
	// deleted holds the links of what this session has deleted.
	deleted sync.Map
	// hasAccounts is set once the session has seen one of the cluster's service accounts.
	hasAccounts bool
}

// A snapshot is the listed collections of one pass, and the decisions about them.
type snapshot struct {
	ownership
	// errs has the collections that could not be listed.
	errs map[string]error
}

// snapshot lists the project once for each pass. A listing of only the machines takes three calls.
func (s *session) snapshot(ctx context.Context, scope *sweep.Scope, machinesOnly bool) snapshot {
	cache, base := s.machines, func() snapshot { return snapshot{} }
	if !machinesOnly {
		cache, base = s.everything, func() snapshot { return s.snapshot(ctx, scope, true) }
	}
	s.mu.Lock()
	if cache[scope.Pass] == nil {
		clear(cache)
		cache[scope.Pass] = sync.OnceValue(func() snapshot { return s.read(ctx, scope.Target, machinesOnly, base()) })
	}
	read := cache[scope.Pass]
	s.mu.Unlock()
	return read()
}

// read adds either the machine collections or the others to base.
func (s *session) read(ctx context.Context, target sweep.Target, machines bool, base snapshot) snapshot {
	items, errs := map[string][]item{}, map[string]error{}
	maps.Copy(items, base.items)
	maps.Copy(errs, base.errs)
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(16)
	for _, c := range collections {
		if c.machine != machines {
			continue
		}
		group.Go(func() error {
			found, err := c.list(ctx, s.api.Compute, s.Project)
			if err == nil {
				err = s.checkOutages(found, target)
			}
			mu.Lock()
			defer mu.Unlock()
			items[c.name] = found.items
			if err != nil {
				errs[c.name] = err
			}
			return nil
		})
	}
	_ = group.Wait()
	s.Proved.restore(s.Stored)
	known := originOf(s.Given)
	known.policies = target.Snapshots
	if needsSpec(target.Cluster, known, s.Proved, items) {
		err := s.readSpecs(ctx, target, &known)
		if err != nil { // The spec may say that they were supplied, so nothing is decided or remembered about them.
			items[networks], items[subnets] = nil, nil
			errs[networks], errs[subnets] = err, err
		}
	}
	return snapshot{decide(target.Cluster, known, s.Proved, items), errs}
}

// checkOutages fails for an outage where the cluster is or will be, and warns once of each other.
func (s *session) checkOutages(found listed, target sweep.Target) error {
	regions := slices.Clone(target.Regions)
	if s.Region != "" {
		regions = append(regions, s.Region)
	}
	err := found.checkReachable(regions)
	if err != nil {
		return err
	}
	for _, scope := range found.unreachable {
		name := path.Base(scope)
		_, warned := s.Connection.outages.LoadOrStore(name, true)
		if !warned {
			klog.Warningf("%s is unreachable, so it is not searched; the cluster is in another region", name)
		}
	}
	return nil
}

// provedBy gives the collection without which nothing can be said of another.
var provedBy = map[string]string{managers: templates, snapshots: disks, disks: instances, routes: instances}

func (s *session) computeKind(c collection) sweep.Kind {
	kind := sweep.Kind{Name: c.kind, Role: c.role, Global: true, Slow: c.name == managers}
	for _, before := range collections {
		if slices.Contains(c.after, before.name) {
			kind.After = append(kind.After, before.kind)
		}
	}
	kind.List = func(ctx context.Context, scope *sweep.Scope) (found []sweep.Resource, err error) {
		// Only the other collections show which instances are in the cluster's network.
		namesBlockers := c.name == instances && scope.Roles == nil && scope.Kinds == nil
		snap := s.snapshot(ctx, scope, c.machine && !namesBlockers)
		if err := cmp.Or(snap.errs[c.name], snap.errs[provedBy[c.name]]); err != nil {
			return nil, err
		}
		for _, it := range snap.items[c.name] {
			if d, ok := snap.decisions[it.link]; ok {
				r := snap.resource(it, d)
				r.Delete = func(ctx context.Context) error { return s.delete(ctx, snap, c, it) }
				found = append(found, r)
			}
		}
		return found, nil
	}
	return kind
}

func (snap snapshot) resource(it item, d decision) sweep.Resource {
	r := sweep.Resource{
		ID: strings.TrimPrefix(it.link.Zone()+"/"+it.name(), "/"), Region: it.link.Region(), Created: it.created,
		Problem: d.keepReason, Unrelated: d.keepReason != "", SharedWith: d.sharedWith, Blocks: d.blocks,
		Going: it.stopping, HoldsEtcd: snap.holdsEtcd(it), Addresses: it.addresses,
	}
	switch collection := it.link.Collection(); {
	case collection == managers: // A group has no labels of its own.
		i := slices.IndexFunc(snap.items[templates], func(template item) bool { return slices.Contains(it.uses, template.link) })
		r.Tags = tagsOf(snap.items[templates][i].labels)
	case collection == templates, collection == instances, owner.Kept(it.labels):
		r.Tags = tagsOf(it.labels)
	}
	if subnet := it.used(subnets); r.Region == "" && len(subnet) > 0 {
		r.Region = subnet[0].Region()
	}
	return r
}

// jobLabel is where upstream's deployer names the job.
const jobLabel = "prow_k8s_io_job"

// tagsOf returns labels with upstream's job under the key that package owner reads. The result is never nil.
func tagsOf(labels map[string]string) map[string]string {
	tags := map[string]string{owner.UpstreamJobTag: labels[jobLabel]}
	maps.Copy(tags, labels)
	return tags
}

// errIsProof keeps a firewall for as long as it is the only proof that a load balancer is the cluster's.
var errIsProof = errors.New("it stays until the Services' load balancers are gone, because it shows whose they are")

func (s *session) delete(ctx context.Context, snap snapshot, c collection, it item) error {
	if c.name == firewalls && idIn(serviceFirewall, it.name()) != "" {
		for link, d := range snap.decisions {
			if _, gone := s.deleted.Load(link); d.ofService && !gone {
				return errIsProof
			}
		}
		if len(snap.errs) > 0 {
			return errIsProof
		}
	}
	op, err := withRetries(ctx, c.delete(ctx, s.api.Compute, s.Project, it.link))
	if err == nil {
		err = awaitOperation(ctx, s.api.Compute, s.Project, op)
	}
	if err == nil || isNotFound(err) {
		s.deleted.Store(it.link, true)
		return err
	}
	class, _ := s.Classify(c.kind, err)
	if c.name == managers && class == sweep.InUse {
		return errors.Join(err, s.empty(ctx, it.link))
	}
	return err
}

// empty deletes the machines of a managed group that something keeps from being deleted.
func (s *session) empty(ctx context.Context, group resourceLink) error {
	op, err := withRetries(ctx, s.api.Compute.InstanceGroupManagers.Resize(s.Project, group.Zone(), group.Name(), 0).Context(ctx).Do)
	if err == nil {
		err = awaitOperation(ctx, s.api.Compute, s.Project, op)
	}
	if err != nil {
		return fmt.Errorf("deleting its machines instead: %w", err)
	}
	return nil
}
