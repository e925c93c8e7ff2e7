package deployer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/downloads"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// A run is a plan being carried out.
type run struct {
	*plan
	releases *release.Client
	records  record.Store
	// earlier is the record that an earlier invocation left, or zero.
	earlier record.Record

	// mu guards what steps that run together share.
	mu          sync.Mutex
	record      record.Record
	found       findings
	kopsVersion kops.Version

	// claimed is set once Up has the name, and may have created something.
	claimed bool
	// failed is set once Build or Up has failed.
	failed bool

	holdings record.Holdings
	// stopHeartbeat is nil unless this invocation renews a lease.
	stopHeartbeat context.CancelFunc

	// hasKops is set once kops is ready to run.
	hasKops bool
}

// newRun makes the plan. It reads the run record, and changes nothing.
func newRun(in invocation) (*run, error) {
	env := in.env.With(in.Env...)
	r := &run{records: record.Open(env)}
	flags, _ := kops.ParseFlags(in.CreateArgs) // The plan reports what is wrong with them.
	name := cmp.Or(flags.Value("name"), in.ClusterName)
	if name == "" {
		r.earlier = r.records.Find(record.KeyOf(env))
	} else {
		r.earlier = r.records.Load(name)
	}
	var planErr, mirrorErr error
	r.plan, planErr = newPlan(in, r.earlier)
	r.releases, mirrorErr = downloads.NewClient(env, in.Mirror)
	if err := errors.Join(planErr, mirrorErr); err != nil {
		return nil, err
	}
	if r.earlier.Cluster != r.name {
		r.earlier = r.records.Load(r.name)
	}
	r.holdings = r.records.Holdings(r.key)
	r.record = r.firstRecord()
	return r, nil
}

// firstRecord continues the earlier record, with what the flags say put over it. Up starts a new one.
func (r *run) firstRecord() record.Record {
	rec := r.earlier
	if r.up || rec.Cluster == "" {
		rec = record.Record{Cluster: r.name, Key: r.key, Named: r.named, Cloud: r.cloudName}
	}
	if r.up {
		rec.Stamp = r.stamp
	}
	if rec.StateStore == "" {
		r.noteStores(&rec)
	} else if r.env.Get("KOPS_STATE_STORE") != "" || r.create.Has("state") {
		rec.StateStore = r.state.URL
	}
	if zones := r.givenZones(); len(zones) > 0 {
		rec.Zones, rec.Region = zones, kops.RegionOf(r.cloudName, zones[0])
	}
	rec.SSHUser = cmp.Or(r.givenSSHUser(), rec.SSHUser)
	rec.SSHPrivateKey = cmp.Or(r.givenPrivateKey(), rec.SSHPrivateKey)
	return rec
}

// noteStores puts the plan's stores in rec.
func (r *run) noteStores(rec *record.Record) {
	rec.Project, rec.StateStore, rec.DiscoveryStore, rec.OwnStores = r.project(), r.state.URL, r.discovery.URL, nil
	if r.state.Create && r.gce != nil && r.project() == "" {
		rec.StateStore = "" // It is named after the project.
		return
	}
	for _, store := range []cloud.Store{r.state, r.discovery} {
		// On AWS this list vouches for a bucket without tags, which only Up can do.
		if store.Create && (r.up || r.aws == nil) {
			rec.OwnStores = append(rec.OwnStores, store.URL)
		}
	}
}

// init prepares an invocation. One that only tests needs kops for the tester.
func (r *run) init(ctx context.Context, tests bool) error {
	r.resumeLease(ctx)
	if err := r.export(); err != nil {
		return err
	}
	step.Note(ctx, "cloud-provider", r.cloudName)
	step.Note(ctx, "cluster-name", r.name)
	if tests && !r.up && !r.build {
		if err := r.findKops(ctx); err != nil {
			klog.Warningf("the tester will have to do without kops: %s", step.Calm(err.Error()))
		}
	}
	return nil
}

// current returns the record as it stands.
func (r *run) current() record.Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.record
}

// change changes the record in memory.
func (r *run) change(do func(*record.Record)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do(&r.record)
}

// cluster is what the cloud needs to know.
func (r *run) cluster() cloud.Cluster {
	rec := r.current()
	return cloud.Cluster{
		Name: r.name, Region: rec.Region, Stamp: rec.Stamp, OwnStores: rec.OwnStores,
		Stores: slices.DeleteFunc([]string{rec.StateStore, rec.DiscoveryStore}, isEmpty),
	}
}
