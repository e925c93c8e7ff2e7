package record

import (
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// An Upgrade is the cluster's latest.
type Upgrade struct {
	FromKops       string `json:"fromKops"`
	FromKubernetes string `json:"fromKubernetes"`
	// Finished is set once every step has passed, the check of the outages too.
	Finished   bool          `json:"finished,omitempty"`
	Disruption OutageHistory `json:"disruption,omitzero"`
}

// An OutageHistory holds the outages of an upgrade, over all of its calls.
type OutageHistory struct {
	Outages []timeline.Interval `json:"outages,omitempty"`
	// Complete is set if the monitor ran whenever the upgrade was changing the cluster. Otherwise the total is unknown.
	Complete bool `json:"complete,omitempty"`
}

// Begun reports whether the cluster has had an upgrade, or a part of one.
func (u Upgrade) Begun() bool { return u.FromKops != "" || u.FromKubernetes != "" }

// Unfinished reports whether the upgrade failed, was interrupted, or is still running.
func (u Upgrade) Unfinished() bool { return u.Begun() && !u.Finished }

// A FormerKops is one that the cluster had before an upgrade. Build is zero for a kops that was given by its path.
type FormerKops struct {
	Path  string          `json:"path"`
	Build release.Release `json:"build,omitzero"`
}

// HasReplaced reports whether an upgrade has replaced the kops that a path, a version, an alias or a URL names.
func (r Record) HasReplaced(kops string) bool {
	marker := release.KopsMarker(kops)
	return kops != "" && slices.ContainsFunc(r.FormerKops, func(f FormerKops) bool {
		return kops == f.Path || f.Build.From(marker) || release.SameVersion(kops, f.Build.Version) ||
			f.Build.BaseURL != "" && strings.TrimRight(kops, "/") == f.Build.BaseURL
	})
}

// A KopsBuild tells one kops from another. Builds between two tags report one version.
type KopsBuild struct {
	Version string `json:"version"`
	BaseURL string `json:"baseURL,omitempty"`
}
