package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/blang/semver/v4"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// An Upgrade is what the --upgrade-* flags ask for.
type Upgrade struct {
	// Wanted is set if the call runs the Upgrade verb, and ChangesKops if that switches to another kops.
	Wanted, ChangesKops bool
	// KopsSpec is the version or the marker of the new kops, or "".
	KopsSpec string
	// KopsPath is the new kops if it is on this machine, and UsesBuild is set if --build makes it.
	KopsPath  string
	UsesBuild bool

	RollingUpdateFlags kops.Flags
	// MaxDisruption is nil if outages are only reported.
	MaxDisruption *time.Duration
}

// readUpgrade runs before chooseKops, which gives the build to one side.
func readUpgrade(p *Plan, problems *flagx.Problems) {
	u := &p.Upgrade
	u.KopsSpec = cmp.Or(p.UpgradeKopsVersionMarker, p.UpgradeKopsVersion)
	u.KopsPath = p.Environ.Path(p.UpgradeKopsBinaryPath)
	u.ChangesKops = u.KopsSpec+u.KopsPath != ""
	u.Wanted = u.ChangesKops || p.UpgradeKubernetesVersion != ""
	checkVersions("--upgrade-", p.UpgradeKopsVersionMarker, p.UpgradeKopsVersion, p.UpgradeKopsBinaryPath, p.UpgradeKubernetesVersion, problems)

	var err error
	u.RollingUpdateFlags, err = kops.ParseFlags(p.RollingUpdateArgs)
	problems.Check("--rolling-update-args", err)
	for _, name := range []string{"name", "state", "yes", "y", "interactive", "i", "instance-group", "instance-groups", "ig", "instance-group-roles", "instance-group-role", "roles", "role"} {
		if u.RollingUpdateFlags.Has(name) {
			problems.Addf("--rolling-update-args: leave out --%s; Upgrade rolls every group of the cluster, without asking", name)
		}
	}
	if p.MaxUpgradeDisruption != "" {
		limit, err := time.ParseDuration(p.MaxUpgradeDisruption)
		u.MaxDisruption = &limit
		if err != nil || limit < 0 {
			problems.Addf("--max-upgrade-disruption: %q is not a duration, such as 0s or 5m", p.MaxUpgradeDisruption)
		}
	}
	if !u.Wanted && (p.SkipStorageMigration || p.RollingUpdateArgs+p.MaxUpgradeDisruption != "") {
		p.Warnings = append(p.Warnings, "--skip-storage-migration, --rolling-update-args and --max-upgrade-disruption have no effect without a version to upgrade to")
	}
}

// upgradesToBuild reports whether the kops that --build makes is the new one. That is so if another kops makes
// the cluster, and no flag names a new kops to download.
func (p *Plan) upgradesToBuild() bool {
	namesOldKops := p.KopsSpec != "" || p.KopsBinaryPath != "" && !isWithin(p.KopsBinaryPath, p.KopsCheckout) && p.Upgrade.KopsPath != ""
	return p.Upgrade.Wanted && p.Upgrade.KopsSpec == "" && (!p.Up || namesOldKops)
}

// checkUpgrade adds what would keep Upgrade from testing the versions that the flags name.
func checkUpgrade(p *Plan, problems *flagx.Problems) {
	u := p.Upgrade
	if p.UsesTerraform {
		problems.Addf("Upgrade cannot change a cluster that Terraform manages: leave out the --terraform flags, or the --upgrade flags")
	}
	oldHasURL := p.Up && (p.KopsSpec != "" || p.BuildsKops)
	if u.ChangesKops && environ.Env(p.Env).Get("KOPS_BASE_URL") != "" && (oldHasURL || u.hasKopsURL()) {
		problems.Addf("--env: KOPS_BASE_URL would apply to both the old and the new kops; set it in the environment, where it applies only to a kops that is given by its path")
	}
	if p.PublishVersionMarker != "" && u.ChangesKops && !u.hasKopsURL() {
		problems.Addf("--publish-version-marker needs a new kops that has a URL: give --upgrade-kops-version-marker, --upgrade-kops-version or --build")
	}
	problems.Check("--upgrade-kubernetes-version", p.CheckUpgradeAge(p.LikelyNewKops(), p.KubernetesVersion, p.UpgradeKubernetesVersion))
}

func (u Upgrade) hasKopsURL() bool { return u.KopsSpec != "" || u.UsesBuild }

// LikelyNewKops is LikelyKops for the kops that upgrades the cluster.
func (p *Plan) LikelyNewKops() kops.Version {
	if !p.Upgrade.ChangesKops {
		return p.LikelyKops()
	}
	return likelyKops(p.UpgradeKopsVersion, p.UpgradeKopsVersionMarker)
}

// CheckUpgradeAge fails if the kops that upgrades the cluster cannot replace its machines, or rejects the Kubernetes
// that the spec will then have.
func (p *Plan) CheckUpgradeAge(version kops.Version, oldKubernetes, newKubernetes string) error {
	if err := version.CheckRollsScaleSets(); err != nil && p.Traits.HasScaleSets {
		return err
	}
	if p.UpgradeKubernetesVersion == "" && (!p.Upgrade.ChangesKops || p.specMayDiffer()) {
		return nil
	}
	return version.CheckKubernetesFlag("--upgrade-kubernetes-version", cmp.Or(newKubernetes, oldKubernetes))
}

// KubernetesSkew names the rule of Kubernetes' version skew policy that an upgrade breaks. It returns "" if there
// is none, or if either side is no version.
func KubernetesSkew(from, to string) string {
	a, b, ok := parseVersions(from, to)
	switch {
	case ok && b.LT(a):
		return fmt.Sprintf("Kubernetes %s to %s is a downgrade: kops replaces the control plane first, and the version skew policy allows no kubelet that is newer than the API server", from, to)
	case ok && b.Minor > a.Minor+1:
		return fmt.Sprintf("Kubernetes %s to %s skips a minor version: the version skew policy has API servers upgrade one minor version at a time", from, to)
	}
	return ""
}

// KopsSkew is KubernetesSkew for kops, which may skip versions.
func KopsSkew(from, to string) string {
	if a, b, ok := parseVersions(from, to); ok && b.LT(a) {
		return fmt.Sprintf("kops %s to %s is a downgrade: kops refuses a cluster that a newer kops has updated, and Upgrade overrides that with --allow-kops-downgrade", from, to)
	}
	return ""
}

func parseVersions(from, to string) (a, b semver.Version, ok bool) {
	a, errA := semver.ParseTolerant(from)
	b, errB := semver.ParseTolerant(to)
	return a, b, errA == nil && errB == nil
}

// UpgradeSkew returns the warnings that the flags alone show, for --dry-run.
func (p *Plan) UpgradeSkew() []string {
	all := []string{KopsSkew(p.KopsVersion, p.UpgradeKopsVersion), KubernetesSkew(p.KubernetesVersion, p.UpgradeKubernetesVersion)}
	return slices.DeleteFunc(all, func(warning string) bool { return warning == "" })
}
