package run

import (
	"cmp"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// Preview returns the state for --dry-run, with <placeholders> for values that need the network or the disk.
// It reads no file. Its steps can be listed, and must not be run.
func Preview(in plan.Invocation) (*State, error) {
	s, err := newState(in, record.Record{})
	if err != nil {
		return nil, err
	}
	p, r := s.Plan, &s.Resolved
	r.Kubernetes = "<Kubernetes build>"
	r.AdminAccess = cmp.Or(r.AdminAccess, "<own address>")
	r.PublicKey = "<SSH public key>"
	if isExact(p.KubernetesVersion) && !p.BuildsKubernetes {
		r.Kubernetes = strings.TrimPrefix(p.KubernetesVersion, "v")
	}
	s.Target.Kops.Version, s.Target.KubernetesForKops = p.LikelyNewKops(), "<new Kubernetes build>"
	if isExact(p.UpgradeKubernetesVersion) {
		s.Target.KubernetesForKops = strings.TrimPrefix(p.UpgradeKubernetesVersion, "v")
	}
	if len(r.Zones) == 0 {
		r.Zones = []string{"<zones>"}
	}
	keys := p.ChooseKeys(func(string) bool { return false })
	s.record = record.Record{
		SSHPrivateKey: cmp.Or(keys.Private, "<SSH private key>"), SSHUser: cmp.Or(p.GivenSSHUser, "<SSH user>"),
		TerraformPath: cmp.Or(p.TerraformBinaryPath, "terraform"),
	}
	s.Kops.version, s.dryRun = p.LikelyKops(), true
	return s, nil
}

// isExact reports whether spec is a version that needs no network to resolve.
func isExact(spec string) bool { return release.IsVersion(spec) && !release.IsAlias(spec) }

// OrPlaceholder returns placeholder in a Preview, and value otherwise.
func (s *State) OrPlaceholder(value, placeholder string) string {
	if s.dryRun {
		return placeholder
	}
	return value
}
