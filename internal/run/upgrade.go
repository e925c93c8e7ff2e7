package run

import (
	"context"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// A Target holds the new versions of an upgrade, once they are resolved. A side that does not change stays zero.
type Target struct {
	Kops Toolset
	// NodeupURL is the base URL that machines get, if it is not that of the kops build.
	NodeupURL  string
	Kubernetes release.Release
	// KubernetesForKops is the version, or the URL of a build, that goes in the spec.
	KubernetesForKops string
}

// Switch makes the run use the new kops of its Target. From then on, flags that name the old one are ignored.
func (k *Kops) Switch(ctx context.Context) error {
	target := k.state.Target
	k.state.Update(func(rec *record.Record) {
		if former := (record.FormerKops{Path: rec.KopsPath, Build: rec.Kops}); !slices.Contains(rec.FormerKops, former) {
			rec.FormerKops = append(slices.Clone(rec.FormerKops), former)
		}
		rec.Kops, rec.NodeupURL = release.Release{}, target.NodeupURL
	})
	return k.Use(ctx, target.Kops)
}
