package gce

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// This file decides whether kops created a network or a subnet. Those have no labels, and a user may supply one
// that has exactly the name that kops would choose.

// labelMargin allows for the run's label being early: it has whole seconds, and so has the clock that it comes from.
const labelMargin = 2 * time.Second

// An origin is what is known of how a cluster was made.
type origin struct {
	// These are the names that the flags, the record or a spec give.
	suppliedNetworks, suppliedSubnets []string
	// hasSpec is set if a spec was read, so that nothing else was supplied.
	hasSpec bool
	// started is when the newest run with the cluster's name began, or zero.
	started time.Time
	// storeMade is when a run's own state bucket was created, or zero. Unlike started, it is exact.
	storeMade time.Time
	// policies are those of the target.
	policies sweep.SnapshotPolicies
}

func originOf(given Given) origin {
	return origin{suppliedNetworks: []string{given.Network}, suppliedSubnets: slices.Clone(given.Subnets)}
}

func (o *origin) addLabels(labels map[string]string) {
	run, _ := owner.Read(labels)
	o.started = owner.Later(o.started, run.Created)
}

// beganBefore reports whether the newest run had certainly begun at t.
func (o origin) beganBefore(t time.Time) bool {
	if o.started.IsZero() {
		return false
	}
	storeIsOfRun := !o.storeMade.Before(o.started)
	return storeIsOfRun && o.storeMade.Before(t) || !t.Before(o.started.Add(labelMargin))
}

func (o origin) supplies(it item) bool {
	if it.link.Collection() == networks {
		return slices.Contains(o.suppliedNetworks, it.name())
	}
	return slices.Contains(o.suppliedSubnets, it.name())
}

// networkRules are the part of ownership that decides about networks, subnets and routers.
type networkRules struct{ ownership }

func (o networkRules) findNetworks() {
	for _, it := range o.items[networks] {
		if it.name() == o.names.network() {
			o.claimUnless(it, o.whyNotCreated(it))
		}
	}
	for _, it := range o.items[subnets] {
		if o.hasSubnetName(it) {
			o.claimUnless(it, o.whyNotCreated(it))
		}
	}
	o.claimIf(routers, func(it item) bool { return o.names.prefixOf(it.name()) == "nat" })
}

// hasSubnetName reports whether kops would give a subnet of this cluster the name that it has.
func (o networkRules) hasSubnetName(it item) bool {
	prefix := o.names.prefixOf(it.name())
	region := it.link.Region()
	switch {
	case prefix == "":
		return false
	case prefix == region, prefix == "utility-"+region, o.usedByOwn(it, templates), o.proved.has(o.cluster, it):
		return true
	}
	return o.usesOwn(it, networks) && !o.isAnotherClusters(prefix, region)
}

// isAnotherClusters recognises the default subnet of a cluster named x-NAME, which may share this one's network.
func (networkRules) isAnotherClusters(prefix, region string) bool {
	return strings.HasPrefix(strings.TrimPrefix(prefix, "utility-"), region+"-")
}

// whyNotCreated says why kops may not have created a network or a subnet that has its name, or returns "".
func (o networkRules) whyNotCreated(it item) string {
	switch {
	case it.automatic, o.origin.supplies(it):
		return "kops did not create it"
	case o.proved.has(o.cluster, it), o.usesOwn(it, networks):
		return ""
	case it.created.Before(o.origin.started):
		return "it is older than the cluster"
	case o.origin.hasSpec:
		return ""
	case !o.origin.beganBefore(it.created):
		return "nothing shows that kops created it, and it may have been supplied"
	}
	return ""
}

// needsSpec reports whether a spec could change what is decided about a network or a subnet.
func needsSpec(cluster string, known origin, proved *Proved, items map[string][]item) bool {
	n := namesOf(cluster)
	return slices.ContainsFunc(slices.Concat(items[networks], items[subnets]), func(it item) bool {
		hasName := it.name() == n.network() || n.prefixOf(it.name()) != ""
		return hasName && !known.supplies(it) && !proved.has(cluster, it)
	})
}

// readSpecs adds what the cluster's specs say: those in the target's stores, or else those in the runs' own
// buckets. It passes over a denied call, which leaves less proof and so deletes less.
func (s *session) readSpecs(ctx context.Context, target sweep.Target, into *origin) error {
	for _, store := range slices.Compact(slices.Sorted(slices.Values(target.Stores))) {
		err := s.readSpec(ctx, store, target.Cluster, into)
		if err != nil {
			return err
		}
	}
	if into.hasSpec {
		return nil
	}
	buckets, err := s.stateBuckets(ctx)
	if err != nil && !isDenied(err) {
		return err
	}
	for _, bucket := range buckets {
		if bucket.Labels[clusterLabel] != clusterHash(target.Cluster) {
			continue
		}
		made, _ := time.Parse(time.RFC3339, bucket.TimeCreated) // Zero means unknown.
		into.storeMade = owner.Later(into.storeMade, made)
		err := s.readSpec(ctx, "gs://"+bucket.Name, target.Cluster, into)
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) readSpec(ctx context.Context, store, cluster string, into *origin) error {
	bucket, folder, ok := SplitURL(store)
	if !ok {
		return nil
	}
	data, err := s.storage.Bucket(bucket).Read(ctx, folderPrefix(folder)+cluster+"/"+sweep.SpecFile)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	if err != nil {
		return err
	}
	var spec kops.Cluster
	var ids struct {
		Spec struct {
			NetworkID string
			Subnets   []struct{ ID string }
		}
	}
	parses := cmp.Or(yaml.Unmarshal(data, &spec), yaml.Unmarshal(data, &ids)) == nil
	if !parses || s.reader(cluster).Check(spec) != "" {
		return nil
	}
	into.hasSpec = true
	into.addLabels(spec.Spec.CloudLabels)
	into.suppliedNetworks = append(into.suppliedNetworks, path.Base(ids.Spec.NetworkID))
	for _, subnet := range ids.Spec.Subnets {
		into.suppliedSubnets = append(into.suppliedSubnets, path.Base(subnet.ID))
	}
	return nil
}
