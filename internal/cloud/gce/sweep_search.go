package gce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// Account implements sweep.Searcher. It checks that the credentials can read the project.
func (p Sweeper) Account(ctx context.Context) (string, error) {
	api, err := p.Connection.Services(ctx)
	if err != nil {
		return "", err
	}
	if _, err := withRetries(ctx, api.Compute.Projects.Get(p.Project).Fields("name").Context(ctx).Do); err != nil {
		return "", fmt.Errorf("reading the project %s: %w", p.Project, err)
	}
	return p.Project, nil
}

// Now implements sweep.Searcher.
func (p Sweeper) Now(ctx context.Context) (time.Time, error) {
	return p.Connection.Now(ctx, p.Project)
}

// StoreScheme implements sweep.Searcher.
func (Sweeper) StoreScheme() string { return "gs://" }

// SearchPermissions implements sweep.Searcher.
func (Sweeper) SearchPermissions() string { return "compute.regions.list" }

// EnabledRegions implements sweep.Searcher.
func (p Sweeper) EnabledRegions(ctx context.Context, _ ...string) ([]string, error) {
	api, err := p.Connection.Services(ctx)
	if err != nil {
		return nil, err
	}
	return allPages(ctx, api.Compute.Regions.List(p.Project).Pages, func(page *compute.RegionList) (regions []string) {
		for _, region := range page.Items {
			regions = append(regions, region.Name)
		}
		return regions
	})
}

// Discover implements sweep.Searcher.
func (p Sweeper) Discover(ctx context.Context, _, stores []string) ([]sweep.Target, error) {
	clusters, err := p.clusters(ctx, stores)
	return sweep.TargetsOf(clusters, stores), err
}

// Names implements sweep.Searcher.
func (p Sweeper) Names(ctx context.Context, prefix string, stores []string) (map[string]owner.RunInfo, error) {
	clusters, err := p.clusters(ctx, stores)
	gaps := sweep.GapsIn(err).Without(func(gap sweep.Gap) bool { return prefix == "" || gap.Kind == kindBucket || gap.Kind == kindState })
	return clusters, gaps.Err()
}

// clusters returns the project's clusters by name, each with the run that made it. Its error is sweep.Gaps.
func (p Sweeper) clusters(ctx context.Context, stores []string) (map[string]owner.RunInfo, error) {
	s, err := p.newSession(ctx)
	if err != nil {
		return nil, sweep.Gaps{sweep.NewGap(p, "", p.Project, "", err)}
	}
	found := map[string]owner.RunInfo{}
	add := func(cluster string, labels map[string]string) {
		if cluster != "" && found[cluster].Run == "" {
			found[cluster], _ = owner.Read(tagsOf(labels))
		}
	}
	var gaps sweep.Gaps
	note := func(kind, id string, err error) {
		if err != nil && (id == "" || !isNotFound(err)) {
			gaps = append(gaps, sweep.NewGap(p, kind, "", id, err))
		}
	}
	snap := s.read(ctx, sweep.Target{}, true, snapshot{})
	for _, c := range collections {
		note(c.kind, "", snap.errs[c.name])
		for _, it := range snap.items[c.name] {
			add(it.cluster, it.labels)
		}
	}
	for _, store := range stores {
		note(kindState, store, s.eachSpec(ctx, store, add))
	}
	buckets, err := s.stateBuckets(ctx)
	note(kindBucket, "", err)
	for _, b := range buckets {
		err := s.eachSpec(ctx, "gs://"+b.Name, add)
		note(kindBucket, b.Name, err)
		if err == nil && !slices.ContainsFunc(slices.Collect(maps.Keys(found)), func(name string) bool { return clusterHash(name) == b.Labels[clusterLabel] }) {
			add(b.Name, b.Labels) // The label has only a hash of the cluster's name.
		}
	}
	return found, gaps.Err()
}

// eachSpec calls add for each of the project's clusters in a store.
func (s *session) eachSpec(ctx context.Context, store string, add func(cluster string, labels map[string]string)) error {
	name, path, ok := SplitURL(store)
	if !ok {
		return nil
	}
	bucket := s.storage.Bucket(name)
	keys, err := bucket.List(ctx, folderPrefix(path))
	for _, key := range keys {
		cluster, isSpec := strings.CutSuffix(strings.TrimPrefix(key, folderPrefix(path)), "/"+sweep.SpecFile)
		if !isSpec || strings.Contains(cluster, "/") {
			continue
		}
		spec, readErr := sweep.ReadSpec(ctx, bucket, key)
		if s.reader(cluster).Check(spec) == "" {
			add(cluster, spec.Spec.CloudLabels)
		} else if !errors.Is(readErr, fs.ErrNotExist) {
			err = cmp.Or(err, readErr)
		}
	}
	return err
}
