package deployer

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// findings are what only the network or the disk can tell. A dry run puts placeholders in them.
type findings struct {
	// kubernetes is a version, or the URL of a build.
	kubernetes  string
	adminAccess string
	publicKey   string
	zones       []string
}

// testHandler adds the runtime that Kubernetes' RuntimeClass tests ask for, under containerd's old and new plugin names.
func testHandler(plugin string) string {
	return `--set=spec.containerd.configAdditions=plugins."` + plugin + `".containerd.runtimes.test-handler.runtime_type=io.containerd.runc.v2`
}

// createFlags returns the flags of `kops create cluster`. The job's own beat
// the defaults, and come after the deployer's --set so that they beat those too.
func (p *plan) createFlags(found findings) kops.Flags {
	flags := slices.Concat(kops.Flags{
		"--cloud=" + p.cloudName, "--kubernetes-version=" + found.kubernetes, "--cloud-labels=" + p.cloudLabels(),
		"--set=cluster.spec.nodePortAccess=0.0.0.0/0",
		testHandler("io.containerd.grpc.v1.cri"), testHandler("io.containerd.cri.v1.runtime"),
	}, p.sizedFlags().Without("name", "state", "cloud", "kubernetes-version", "cloud-labels", "ssh-public-key"))
	if p.publishesDNS() {
		flags = flags.Default("dns", "public") // kops' own default is now none, which refuses a DNS provider.
	}
	// A kops from a checkout is tested with that checkout's channel.
	if channel := cmp.Or(flags.Value("channel"), "alpha"); isWithin(p.KopsBinaryPath, p.kopsRoot()) && channel != "none" && !strings.Contains(channel, "://") {
		flags = flags.Without("channel").Default("channel", "file://"+filepath.Join(p.kopsRoot(), "channels", channel))
	}
	return flags.
		Default("ssh-public-key", found.publicKey).
		Default("discovery-store", p.discovery.URL).
		Default("admin-access", found.adminAccess).
		Default("zones", strings.Join(found.zones, ",")).
		Default("kubernetes-feature-gates", p.KubernetesFeatureGates)
}

// sizedFlags are the job's flags with the defaults for numbers and sizes of machines.
func (p *plan) sizedFlags() kops.Flags {
	flags := p.create
	for _, flag := range p.cloud.Defaults(p.arch) {
		name, value, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "=")
		flags = flags.Default(name, value)
	}
	// Zones for the control plane imply their number.
	if !flags.Has("control-plane-zones") {
		flags = flags.Default("control-plane-count", strconv.Itoa(cmp.Or(p.ControlPlaneCount, p.ControlPlaneSize, 1)))
	}
	return flags.Default("control-plane-volume-size", "48").Default("node-count", "4").Default("node-volume-size", "48")
}

func (*plan) machineTypes(flags kops.Flags) []string {
	return slices.Concat(flags.List("control-plane-size"), flags.List("node-size"))
}

// zoneRequest asks for one zone for each control-plane machine.
func (p *plan) zoneRequest() cloud.ZoneRequest {
	flags := p.sizedFlags()
	count, _ := strconv.Atoi(flags.Value("control-plane-count")) // kops reports a bad one.
	// Few regions have more than three zones. kops spreads further machines over those.
	return cloud.ZoneRequest{Count: min(max(count, 1), 3), MachineTypes: p.machineTypes(flags), Seed: p.key.Build}
}

// givenZones are the zones that the job names, if any.
func (p *plan) givenZones() []string {
	if zones := p.create.List("zones"); len(zones) > 0 {
		return zones
	}
	return p.create.List("control-plane-zones")
}

// givenAdminAccess is "" if the caller's address has to be found.
func (p *plan) givenAdminAccess() string {
	return cmp.Or(strings.Join(p.create.List("admin-access"), ","), strings.ReplaceAll(p.AdminAccess, " ", ""))
}

// overridesFor returns the fields to set in a group.
func (p *plan) overridesFor(group kops.Group) []string {
	switch {
	case group.IsControlPlane():
		return p.ControlPlaneInstanceGroupOverrides
	case group.IsWorker():
		return p.NodeInstanceGroupOverrides
	}
	return nil
}

func (p *plan) hasOverrides() bool {
	return len(p.ControlPlaneInstanceGroupOverrides)+len(p.NodeInstanceGroupOverrides) > 0
}

// publishesDNS reports whether the cluster is known to put records in a hosted zone.
func (p *plan) publishesDNS() bool {
	if dns := strings.ToLower(p.create.Value("dns")); dns != "" {
		return dns == "public" || dns == "private"
	}
	provider := p.create.Field("externalDNS.provider")
	return p.create.Has("dns-zone") || provider != "" && provider != "none"
}
