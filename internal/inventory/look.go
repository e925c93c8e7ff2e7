// Package inventory describes the clusters in run records as the cloud has them now, and moves their expiry.
package inventory

import (
	"context"
	"errors"
	"fmt"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/providers"
	"github.com/kubetest2kops/kubetest2-kops/internal/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// A recorded is the cluster of a run record, in its cloud.
type recorded struct {
	record.Record
	provider cloud.Cloud
	can      cloud.Capabilities
}

func open(rec record.Record) (recorded, error) {
	provider, known := providers.New(rec.Cloud)
	if !known {
		return recorded{}, fmt.Errorf("this release does not know the cloud %q", rec.Cloud)
	}
	can := provider.Capabilities(cloud.Cluster{
		Name: rec.Cluster, Project: rec.Project, Account: rec.Account, Region: rec.Region, Network: rec.Network, Subnets: rec.Subnets,
		Stores: []string{rec.StateStore}, RunInfo: rec.RunInfo, HasBegun: !rec.SpecWritten.IsZero(), Proofs: rec.Proofs, ProvedRun: rec.RunInfo,
	})
	if can.Sweeper == nil {
		return recorded{}, errors.New("its record names no project")
	}
	return recorded{rec, provider, can}, nil
}

// look lists only the kinds that show whether the cluster exists and when it expires. With an error, it judges what
// it could list.
func (c recorded) look(ctx context.Context) (find.Cluster, error) {
	sweeper := c.can.Sweeper
	target := find.RecordedTarget(sweeper, c.Record)
	query := find.Query{Caller: owner.Caller{Bound: true, Run: c.RunInfo.Run}, Record: c.Record, Sweeper: sweeper}
	query.List = func(ctx context.Context) (sweep.Found, error) {
		return find.List(ctx, sweeper, target, sweep.RoleGroup, sweep.RoleInstance, sweep.RoleNetwork, sweep.RoleTemplate, sweep.RoleState, sweep.RoleBucket)
	}
	found, err := query.Judge(ctx)
	if err == nil && !found.Exists() && found.Other == nil {
		err = c.checkAbsent(ctx)
	}
	return found, err
}

// own returns what the resources with the run's tag show, or a zero value.
func (c recorded) own(found find.Cluster) owner.Maker {
	for _, m := range found.Makers {
		if m.Run == c.RunInfo.Run {
			return m
		}
	}
	return owner.Maker{}
}

// checkAbsent fails if an empty listing may be that of another region or account. For a record that names no account,
// it asks for the run's buckets, whose names are global and which are deleted last.
func (c recorded) checkAbsent(ctx context.Context) error {
	switch {
	case c.Project != "":
		return nil
	case c.Region == "":
		return errors.New("its record does not say which region it is in")
	case c.Account != "":
		return nil
	case len(c.OwnStores) > 0:
		if gone, err := c.provider.StoreIsGone(ctx, c.OwnStores[0]); gone || err != nil {
			return err
		}
	}
	return errors.New("these credentials see nothing of it, and its record does not say which account it is in")
}
