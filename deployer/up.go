package deployer

import (
	"context"
	"errors"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

func (r *run) bringUp(ctx context.Context) error {
	r.found.adminAccess, r.found.zones = r.givenAdminAccess(), r.givenZones()
	onAWS := r.aws != nil
	var earlier earlierRun

	// These change nothing in the cloud, so a job that fails here has cost nothing.
	if err := step.Run(ctx,
		step.Step{Name: "check files", Do: r.checkFiles},
		step.Step{Name: "prepare SSH key", Do: r.prepareKeys},
		step.Step{Name: "resolve kops", Do: r.resolveKops, Omit: r.kopsSpec() == ""},
		step.Step{Name: "get kops", Do: r.getKops, After: []string{"resolve kops"}},
		step.Step{Name: "resolve Kubernetes", Do: r.resolveKubernetes, Omit: r.KubernetesVersion == ""},
		step.Step{Name: "check node binaries", Do: r.checkNodeBinaries, After: []string{"resolve kops", "resolve Kubernetes"}},
		step.Step{Name: "check test package", Do: r.findTests, After: []string{"resolve Kubernetes"}, Omit: !r.downloadsTests()},
		step.Step{Name: "find own address", Do: r.findAddress, Omit: r.found.adminAccess != ""},
		step.Step{Name: "get Terraform", Do: r.getTerraform, Omit: !r.usesTerraform()},
		step.Step{Name: "check marker destination", Do: r.checkMarkerDestination, Omit: r.PublishVersionMarker == ""},
		step.Step{Name: "check credentials", Do: r.checkCredentials, Omit: !onAWS},
		step.Step{Name: "check hosted zone", Do: r.checkHostedZone, After: []string{"check credentials"}, Omit: !onAWS || !r.publishesDNS()},
		step.Step{Name: "pick zones", Do: r.pickZones, After: []string{"check credentials"}, Omit: len(r.found.zones) > 0},
		step.Step{Name: "look for earlier runs", Do: func(ctx context.Context) error { return r.findEarlier(ctx, &earlier) }, After: []string{"pick zones"}, Omit: !onAWS},
	); err != nil {
		return err
	}

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if onAWS {
		go func() { stop(r.watchCredentials(ctx)) }()
	}
	return step.Run(ctx,
		step.Step{Name: "lease project", Do: r.lease, Omit: !r.leases()},
		step.Step{Name: "remove earlier run", Do: func(ctx context.Context) error { return r.removeEarlier(ctx, earlier) }, After: []string{"lease project"}, Omit: onAWS && earlier.isEmpty()},
		step.Step{Name: "write record", Do: r.claim, After: []string{"remove earlier run"}},
		step.Step{Name: "create state store", Do: r.createStore(&r.state), After: []string{"write record"}, Omit: !r.state.Create},
		step.Step{Name: "create discovery store", Do: r.createStore(&r.discovery), After: []string{"write record"}, Omit: !r.discovery.Create},
		step.Step{Name: "create cluster", Do: r.createCluster, After: []string{"create state store", "create discovery store"}},
		step.Step{Name: "override instance groups", Do: r.overrideGroups, After: []string{"create cluster"}, Omit: !r.hasOverrides()},
		step.Step{Name: "update cluster", Do: r.updateCluster, After: []string{"override instance groups"}},
		step.Step{Name: "wait until ready", Do: r.waitUntilReady, After: []string{"update cluster"}},
		step.Step{Name: "download tests", Do: r.downloadTests, After: []string{"update cluster"}, Omit: !r.downloadsTests()},
		step.Step{Name: "find SSH user", Do: r.findSSHUser, After: []string{"update cluster"}, Omit: r.current().SSHUser != ""},
	)
}

func (r *run) checkHostedZone(ctx context.Context) error {
	if awsx.Beneath(r.name, localDomain) {
		return nil
	}
	err := r.aws.CheckHostedZone(ctx, r.name, r.create.Value("dns-zone"))
	if awsx.IsDenied(err) {
		return step.Warn(err)
	}
	return err
}

func (r *run) pickZones(ctx context.Context) error {
	zones, err := r.cloud.PickZones(ctx, r.zoneRequest())
	if err != nil {
		return err
	}
	r.found.zones = zones
	r.change(func(rec *record.Record) { rec.Zones, rec.Region = zones, kops.RegionOf(r.cloudName, zones[0]) })
	return nil
}

// claim settles the names of the stores, and writes down all that is about to be made.
func (r *run) claim(ctx context.Context) error {
	for _, url := range r.current().OwnStores {
		if r.aws == nil {
			break
		}
		// Builds that start together can share the part of their ID that a bucket's name has room for.
		free, err := r.aws.StoreIsFree(ctx, url, r.cluster())
		if err != nil {
			return err
		}
		if !free {
			r.stamp.Buckets += "-" + r.nonce
			r.chooseStores()
			r.change(func(rec *record.Record) { rec.Stamp = r.stamp; r.noteStores(rec) })
			break
		}
	}
	rec := r.current()
	klog.Infof("cluster %s, zones %s, state in %s, run %s", r.name, strings.Join(rec.Zones, ","), rec.StateStore, rec.Stamp.Run)
	step.Note(ctx, "region", rec.Region)
	step.Note(ctx, "zones", strings.Join(rec.Zones, ","))
	r.holdings.UpBegan = true
	if err := errors.Join(r.records.Start(ctx, rec), r.records.SetHoldings(r.key, r.holdings), r.export(), r.writeEnvFile()); err != nil {
		return err
	}
	r.claimed = true
	return nil
}

// save passes a change of the record on to all who read it.
func (r *run) save(ctx context.Context) error {
	return errors.Join(r.records.Update(ctx, r.current()), r.export(), r.writeEnvFile())
}

func (r *run) createStore(store *cloud.Store) func(context.Context) error {
	return func(ctx context.Context) error { return r.cloud.CreateStore(ctx, *store, r.cluster()) }
}

// createCluster writes the spec to the state store, and shows kops' preview.
func (r *run) createCluster(ctx context.Context) error {
	client := r.kops()
	if r.TemplatePath != "" {
		return r.createFromTemplate(ctx, client)
	}
	return r.runKops(ctx, client.Create(r.createFlags(r.found)), true)
}

func (r *run) overrideGroups(ctx context.Context) error {
	client := r.kops()
	groups, err := client.ReadGroups(ctx)
	if err != nil {
		return err
	}
	for _, group := range groups {
		if fields := r.overridesFor(group); len(fields) > 0 {
			if err := r.runKops(ctx, client.EditGroup(group.Metadata.Name, fields), false); err != nil {
				return err
			}
		}
	}
	return nil
}

// adminLifetime is kops' default, or as long as the cluster may live.
func (p *plan) adminLifetime() time.Duration { return max(18*time.Hour, p.ClusterTTL) }

func (r *run) updateCluster(ctx context.Context) error {
	if r.usesTerraform() {
		return r.applyTerraform(ctx)
	}
	return r.runKops(ctx, r.kops().Update(r.adminLifetime()), false)
}
