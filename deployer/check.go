package deployer

import (
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
	"github.com/kubetest2kops/kubetest2-kops/internal/gcs"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/testflags"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
	"github.com/kubetest2kops/kubetest2-kops/pkg/ready"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// check adds what is wrong with the flags by themselves.
func (o *options) check(problems *flagx.Problems) {
	problems.Check("--env", testflags.CheckEnv(o.Env))
	for _, cidr := range strings.FieldsFunc(o.AdminAccess, func(r rune) bool { return r == ',' }) {
		// kops also takes the ID of a prefix list.
		if _, err := netip.ParsePrefix(strings.TrimSpace(cidr)); err != nil && !strings.HasPrefix(cidr, "pl-") {
			problems.Addf("--admin-access: %q is not a CIDR, such as 192.0.2.7/32", cidr)
		}
	}
	o.checkVersions(problems)
	o.checkNumbers(problems)
	o.checkBuilds(problems)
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
	if o.Sweep != sweepDelete && o.Sweep != sweepReport {
		problems.Addf("--sweep: %q is neither %s nor %s", o.Sweep, sweepDelete, sweepReport)
	}
}

func (o *options) checkVersions(problems *flagx.Problems) {
	if given := slices.DeleteFunc([]string{o.KopsVersionMarker, o.KopsVersion, o.KopsBinaryPath}, isEmpty); len(given) > 1 {
		problems.Addf("give only one of --kops-version-marker, --kops-version and --kops-binary-path")
	}
	if o.KopsVersionMarker != "" {
		problems.Check("--kops-version-marker", release.CheckURL(o.KopsVersionMarker))
	}
	if o.KopsVersion != "" {
		problems.Check("--kops-version", release.CheckSpec(o.KopsVersion))
	}
	if o.KubernetesVersion != "" {
		problems.Check("--kubernetes-version", release.CheckSpec(o.KubernetesVersion))
	}
}

var platform = regexp.MustCompile(`^linux/\w+$`)

func (o *options) checkBuilds(problems *flagx.Problems) {
	if _, _, ok := gcs.Split(o.StageLocation); o.StageLocation != "" && !ok {
		problems.Addf("--stage-location: %q is not a gs:// URL", o.StageLocation)
	}
	if _, object, ok := gcs.Split(o.PublishVersionMarker); o.PublishVersionMarker != "" && (!ok || object == "" || strings.HasSuffix(object, "/")) {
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

func (o *options) checkNumbers(problems *flagx.Problems) {
	for _, f := range []struct {
		name  string
		value time.Duration
	}{
		{"cluster-ttl", o.ClusterTTL}, {"validation-wait", o.ValidationWait}, {"dump-timeout", o.DumpTimeout}, {"delete-timeout", o.DeleteTimeout},
		{"boskos-acquire-timeout", o.BoskosAcquireTimeout}, {"boskos-heartbeat-interval", o.BoskosHeartbeatInterval},
	} {
		if f.value <= 0 {
			problems.Addf("--%s must be more than 0, such as 20m", f.name)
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
	if n, err := strconv.Atoi(o.MaxNodesToDump); o.MaxNodesToDump != "" && (err != nil || n < 0) {
		problems.Addf("--max-nodes-to-dump: %q is not a count", o.MaxNodesToDump)
	}
}

func isEmpty(s string) bool { return s == "" }

// isWithin reports whether path lies in dir. Both are absolute.
func isWithin(path, dir string) bool {
	rel, err := filepath.Rel(dir, path)
	return path != "" && dir != "" && err == nil && filepath.IsLocal(rel)
}

func (p *plan) checkUp(problems *flagx.Problems) {
	if p.KopsVersionMarker+p.KopsVersion+p.KopsBinaryPath == "" {
		problems.Addf("--up needs a kops: give --kops-version-marker, --kops-version or --kops-binary-path")
	}
	if p.PublishVersionMarker != "" && p.kopsSpec() == "" && !p.buildsKops() {
		problems.Addf("--publish-version-marker needs a kops that has a URL: give --kops-version-marker, --kops-version or --build")
	}
	if p.KubernetesVersion == "" && !p.buildsKubernetes() {
		problems.Addf("--up needs --kubernetes-version, such as https://dl.k8s.io/release/stable.txt")
	}
	if !strings.Contains(p.state.URL, "://") {
		problems.Addf("KOPS_STATE_STORE: %q is not a URL, such as s3://my-bucket", p.state.URL)
	}
	if p.create.Has("zones") && len(p.create.List("zones")) == 0 {
		problems.Addf("--create-args: --zones is empty; name a zone, or leave the flag out")
	}
	for _, zone := range p.create.List("zones") {
		if kops.RegionOf(p.cloudName, zone) == "" {
			problems.Addf("--create-args: %q is not a zone of %s", zone, p.cloudName)
		}
	}
	for _, label := range p.givenLabels() {
		if key, _, ok := strings.Cut(label, "="); label != "" && (!ok || owner.Reserved(strings.TrimSpace(key))) {
			problems.Addf("--create-args: the cloud label %q is not KEY=VALUE, or has a key that the deployer sets", label)
		}
	}
}
