package plan

import (
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/gce"
	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/testflags"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// checkOptions adds the problems that the flags have, whichever verbs run.
func checkOptions(o *Options, problems *flagx.Problems) {
	problems.Check("--env", testflags.CheckEnv(o.Env))
	for _, cidr := range strings.FieldsFunc(o.AdminAccess, func(r rune) bool { return r == ',' }) {
		// kops also takes the ID of a prefix list.
		if _, err := netip.ParsePrefix(strings.TrimSpace(cidr)); err != nil && !strings.HasPrefix(cidr, "pl-") {
			problems.Addf("--admin-access: %q is not a CIDR, such as 192.0.2.7/32", cidr)
		}
	}
	checkVersions("--", o.KopsVersionMarker, o.KopsVersion, o.KopsBinaryPath, o.KubernetesVersion, problems)
	checkNumbers(o, problems)
	checkBuilds(o, problems)
	for _, gate := range slices.Concat(o.SkipGates.Items(), o.WarnGates.Items()) {
		if !slices.Contains(ready.Gates(), gate) {
			problems.Addf("--skip-gates, --warn-gates: no gate is named %q; there are %s", gate, strings.Join(ready.Gates(), ", "))
		}
	}
	for _, override := range slices.Concat(o.ControlPlaneInstanceGroupOverrides, o.NodeInstanceGroupOverrides) {
		if !strings.Contains(override, "=") {
			problems.Addf("--control-plane-instance-group-overrides, --node-instance-group-overrides: write %q as PATH=VALUE", override)
		}
	}
	if o.Sweep != SweepDelete && o.Sweep != sweepReport {
		problems.Addf("--sweep: %q is neither %s nor %s", o.Sweep, SweepDelete, sweepReport)
	}
}

// checkVersions checks the four version flags whose names start with prefix.
func checkVersions(prefix, kopsMarker, kopsVersion, kopsPath, kubernetes string, problems *flagx.Problems) {
	if given := slices.DeleteFunc([]string{kopsMarker, kopsVersion, kopsPath}, func(s string) bool { return s == "" }); len(given) > 1 {
		problems.Addf("give only one of %[1]skops-version-marker, %[1]skops-version and %[1]skops-binary-path", prefix)
	}
	if kopsMarker != "" {
		problems.Check(prefix+"kops-version-marker", release.CheckURL(kopsMarker))
	}
	if kopsVersion != "" {
		problems.Check(prefix+"kops-version", release.CheckSpec(kopsVersion))
	}
	if kubernetes != "" {
		problems.Check(prefix+"kubernetes-version", release.CheckSpec(kubernetes))
	}
}

var platform = regexp.MustCompile(`^linux/\w+$`)

func checkBuilds(o *Options, problems *flagx.Problems) {
	if _, _, ok := gce.SplitURL(o.StageLocation); o.StageLocation != "" && !ok {
		problems.Addf("--stage-location: %q is not a gs:// URL", o.StageLocation)
	}
	if _, object, ok := gce.SplitURL(o.PublishVersionMarker); o.PublishVersionMarker != "" && (!ok || object == "" || strings.HasSuffix(object, "/")) {
		problems.Addf("--publish-version-marker: %q is not the gs:// URL of an object", o.PublishVersionMarker)
	}
	if o.TargetBuildArch != "" && !platform.MatchString(o.TargetBuildArch) {
		problems.Addf("--target-build-arch: %q is not a platform, such as linux/arm64", o.TargetBuildArch)
	}
	if o.TerraformVersion != "" && o.TerraformBinaryPath != "" {
		problems.Addf("give only one of --terraform-version and --terraform-binary-path")
	}
	if o.TerraformVersion != "" && !release.IsVersion(o.TerraformVersion) {
		problems.Addf("--terraform-version: %q is not a version, such as 1.5.5", o.TerraformVersion)
	}
	problems.Check("--boskos-location", release.CheckURL(o.BoskosLocation))
}

func checkStagingBucket(p *Plan, problems *flagx.Problems) {
	bucket := p.Environ.Get("KOPS_STAGING_BUCKET")
	if p.StageLocation == "" && strings.Contains(strings.TrimPrefix(bucket, "gs://"), "://") {
		problems.Addf("KOPS_STAGING_BUCKET: %q is not a gs:// URL, and --build stages only in Google Cloud Storage", bucket)
	}
}

func checkNumbers(o *Options, problems *flagx.Problems) {
	for _, f := range []struct {
		name  string
		value time.Duration
	}{
		{"cluster-ttl", o.ClusterTTL}, {"upgrade-timeout", o.UpgradeTimeout}, {"validation-wait", o.ValidationWait}, {"dump-timeout", o.DumpTimeout}, {"delete-timeout", o.DeleteTimeout},
		{"boskos-acquire-timeout", o.BoskosAcquireTimeout}, {"boskos-heartbeat-interval", o.BoskosHeartbeatInterval}, {"capacity-wait", o.CapacityWait},
	} {
		if f.value <= 0 {
			problems.Addf("--%s must be more than 0, such as 5m", f.name)
		}
	}
	for _, f := range []struct {
		name     string
		negative bool
	}{
		{"validation-settle", o.ValidationSettle < 0}, {"validation-interval", o.ValidationInterval < 0},
		{"validation-count", o.ValidationCount < 0}, {"max-unready-nodes", o.MaxUnreadyNodes < 0},
		{"control-plane-count", o.ControlPlaneCount < 0}, {"control-plane-size", o.ControlPlaneSize < 0},
		{"node-dump-timeout", o.NodeDumpTimeout < 0},
	} {
		if f.negative {
			problems.Addf("--%s must not be negative", f.name)
		}
	}
	problems.Check("--cluster-ttl", CheckLifetime(o.ClusterTTL))
	if o.UpAttempts != 1 && o.UpAttempts != 2 {
		problems.Addf("--up-attempts must be 2, for a second try in other zones, or 1 for none")
	}
	if n, err := strconv.Atoi(o.MaxNodesToDump); o.MaxNodesToDump != "" && (err != nil || n < 0) {
		problems.Addf("--max-nodes-to-dump: %q is not a count", o.MaxNodesToDump)
	}
}

// checkHasStore is for a call that creates or deletes a cluster. earlier is the record that it continues.
func checkHasStore(p *Plan, earlier record.Record, problems *flagx.Problems) {
	if earlier.StateStore == "" && p.Unresolved().Stores.State.URL == "" {
		problems.Addf("set KOPS_STATE_STORE to a state store of your own: outside Prow, %s has no default, since %s is the kOps project's",
			p.CloudName, p.Cloud.Stores(cloud.StoreNames{}).State.URL)
	}
}

// checkUp adds what would keep Up from creating the cluster.
func checkUp(p *Plan, problems *flagx.Problems) {
	if p.KopsVersionMarker+p.KopsVersion+p.KopsBinaryPath == "" {
		problems.Addf("--up needs a kops: give --kops-version-marker, --kops-version or --kops-binary-path")
	}
	if p.PublishVersionMarker != "" && p.KopsSpec == "" && !p.BuildsKops && !p.Upgrade.ChangesKops {
		problems.Addf("--publish-version-marker needs a kops that has a URL: give --kops-version-marker, --kops-version or --build")
	}
	if p.KubernetesVersion == "" && !p.BuildsKubernetes {
		problems.Addf("--up needs --kubernetes-version, such as https://dl.k8s.io/release/stable.txt")
	}
	if state := p.Unresolved().Stores.State.URL; state != "" && !strings.Contains(state, "://") {
		problems.Addf("KOPS_STATE_STORE: %q is not a URL, such as s3://my-bucket", state)
	}
	for _, flag := range p.Traits.SharedByName {
		if strings.EqualFold(p.Create.Value(flag), p.Name) {
			problems.Addf("--create-args: --%s has the cluster's own name, so Down could not tell that it is shared: leave the flag out, or choose another --cluster-name", flag)
		}
	}
	if p.Create.Has("zones") && len(p.Create.List("zones")) == 0 {
		problems.Addf("--create-args: --zones is empty; name a zone, or leave the flag out")
	}
	zones := slices.Concat(p.Create.List("zones"), p.Create.List("control-plane-zones"))
	for _, zone := range zones {
		switch {
		case p.Traits.Zone == nil:
		case !p.Traits.Zone.MatchString(zone):
			problems.Addf("--create-args: %q is not a zone of %s; a zone is a region with a suffix, such as %s", zone, p.CloudName, p.Traits.ExampleZone)
		case p.Traits.Zone.MatchString(zones[0]) && kops.RegionOf(p.CloudName, zone) != kops.RegionOf(p.CloudName, zones[0]):
			problems.Addf("--create-args: %s and %s are in different regions; give the zones of one region", zones[0], zone)
		}
	}
	if !p.BuildsKubernetes {
		problems.Check("--kubernetes-version", p.CheckKubernetesAge(p.LikelyKops(), p.KubernetesVersion))
	}
	for _, label := range givenLabels(p.Create) {
		if key, _, ok := strings.Cut(label, "="); label != "" && (!ok || owner.Reserved(strings.TrimSpace(key))) {
			problems.Addf("--create-args: the cloud label %q is not KEY=VALUE, or has a key that the deployer sets", label)
		}
	}
}

// specMayDiffer reports whether the job's spec may name another version of Kubernetes than its flag.
func (p *Plan) specMayDiffer() bool {
	return p.TemplatePath != "" || p.Create.Field("kubernetesVersion") != ""
}

// CheckKubernetesAge fails if this version of kops rejects the Kubernetes that the cluster starts with.
func (p *Plan) CheckKubernetesAge(version kops.Version, kubernetes string) error {
	if p.specMayDiffer() {
		return nil
	}
	return version.CheckKubernetes(kubernetes)
}

// unusedFlags returns warnings and not errors, because scripts pass one set of flags to every call.
func unusedFlags(in Invocation) (warnings []string) {
	if in.ClusterTTL != 0 && !in.Up {
		warnings = append(warnings, "--cluster-ttl has no effect without --up: a cluster keeps the lifetime that its Up gave it")
	}
	if in.BuildKubernetes && !in.Build {
		warnings = append(warnings, "--build-kubernetes has no effect without --build: this call builds nothing")
	}
	return warnings
}
