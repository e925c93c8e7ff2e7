package plan

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// readCreateArgs fills in what --create-args says.
func readCreateArgs(p *Plan, problems *flagx.Problems) {
	create, err := kops.ParseFlags(p.CreateArgs)
	problems.Check("--create-args", err)
	p.Create = create
	p.KubernetesVersion = cmp.Or(create.Value("kubernetes-version"), p.KubernetesVersion)
	p.Arch = kops.ArchOf(slices.Concat(machineTypes(create), create.Values("image"), create.Values("node-image"), create.Values("control-plane-image"))...)
	p.GivenProject = cmp.Or(create.Value("project"), p.GCPProject)
	if p.GCPProject != "" && p.GCPProject != p.GivenProject {
		p.Warnings = append(p.Warnings, "--gcp-project is ignored, because --create-args has --project="+p.GivenProject)
	}
	p.GivenAdminAccess = cmp.Or(strings.Join(create.List("admin-access"), ","), strings.ReplaceAll(p.AdminAccess, " ", ""))
	p.GivenZones = create.List("zones")
	if len(p.GivenZones) == 0 {
		p.GivenZones = create.List("control-plane-zones")
	}
	dns := strings.ToLower(create.Value("dns"))
	provider := create.Field("externalDNS.provider")
	p.PublishesDNS = dns == "public" || dns == "private" || dns == "" && (create.Has("dns-zone") || provider != "" && provider != "none")
	p.RefusesDNS = dns == "none"
	if p.Up && p.TemplatePath != "" {
		warnOfDroppedFlags(p)
	}
	// kops gives the zone to external-dns as --zone-id-filter. No ID has a dot.
	zone := cmp.Or(create.Field("dnsZone"), create.Value("dns-zone"))
	if p.Up && p.TemplatePath == "" && p.PublishesDNS && provider == "external-dns" && strings.Contains(zone, ".") {
		problems.Addf("--create-args: external-dns needs the zone's ID, and %s is a name: give --dns-zone the ID, or leave it out so that kops finds the zone", zone)
	}
}

// warnOfDroppedFlags names each flag that does not reach a template's cluster. A value may be a secret, and is left out.
func warnOfDroppedFlags(p *Plan) {
	dropped := p.Create.Without("name", "state", "discovery-store", "cloud", "project", "zones", "kubernetes-version", "cloud-labels", "admin-access", "ssh-public-key")
	for _, flag := range dropped {
		name, value, _ := strings.Cut(flag, "=")
		if (kops.Flags{flag}).Has("set") {
			field, _, _ := strings.Cut(value, "=")
			name += "=" + field
		}
		p.Warnings = append(p.Warnings, "--create-args: "+name+" is dropped, because the spec comes from --template-path; set it in the template")
	}
	if p.KubernetesFeatureGates != "" {
		p.Warnings = append(p.Warnings, "--kubernetes-feature-gates is dropped, because the spec comes from --template-path; set it in the template")
	}
}

// testHandler adds the runtime that Kubernetes' RuntimeClass tests ask for, under containerd's old and new plugin names.
func testHandler(plugin string) string {
	return `--set=spec.containerd.configAdditions=plugins."` + plugin + `".containerd.runtimes.test-handler.runtime_type=io.containerd.runc.v2`
}

// CreateFlags returns the flags of `kops create cluster`. The job's own override the
// defaults. They come after the deployer's --set, so that they override those too.
func (p *Plan) CreateFlags(r Resolved) kops.Flags {
	flags := slices.Concat(kops.Flags{
		"--cloud=" + p.CloudName, "--kubernetes-version=" + r.Kubernetes, "--cloud-labels=" + p.cloudLabels(r),
	}, p.nodePortAccess(r), kops.Flags{
		testHandler("io.containerd.grpc.v1.cri"), testHandler("io.containerd.cri.v1.runtime"),
	}, p.withMachineDefaults(r.Project).Without("name", "state", "cloud", "kubernetes-version", "cloud-labels", "ssh-public-key"))
	if p.PublishesDNS {
		flags = flags.Default("dns", "public") // kops defaults to none, which rejects a DNS provider.
	}
	// A kops from a checkout is tested with that checkout's channel.
	if channel := cmp.Or(flags.Value("channel"), "alpha"); isWithin(p.KopsBinaryPath, p.KopsCheckout) && channel != "none" && !strings.Contains(channel, "://") {
		flags = flags.Without("channel").Default("channel", "file://"+filepath.Join(p.KopsCheckout, "channels", channel))
	}
	return flags.
		Default("ssh-public-key", r.PublicKey).
		Default("discovery-store", r.Stores.Discovery.URL).
		Default("admin-access", r.AdminAccess).
		Default("zones", strings.Join(r.Zones, ",")).
		Default("kubernetes-feature-gates", p.KubernetesFeatureGates)
}

// nodePortAccess opens the NodePorts to whoever may reach the API, unless the job says to whom. Under Prow they are
// open to all, as the jobs' tests expect: some dial a node's public address from a pod.
func (p *Plan) nodePortAccess(r Resolved) (flags kops.Flags) {
	sources := r.AdminAccess
	switch {
	case p.InProw():
		sources = "0.0.0.0/0"
	case p.Create.Field("nodePortAccess") != "":
		return nil
	}
	for source := range strings.SplitSeq(sources, ",") {
		flags = append(flags, "--set=cluster.spec.nodePortAccess="+source)
	}
	return flags
}

// withMachineDefaults returns the job's flags with the defaults for numbers and sizes of machines.
func (p *Plan) withMachineDefaults(project string) kops.Flags {
	flags := p.Create
	for _, flag := range p.Cloud.Defaults(p.Arch, cmp.Or(project, unleased)) {
		name, value, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "=")
		flags = flags.Default(name, value)
	}
	// Zones for the control plane imply their number.
	if !flags.Has("control-plane-zones") {
		flags = flags.Default("control-plane-count", strconv.Itoa(cmp.Or(p.ControlPlaneCount, p.ControlPlaneSize, 1)))
	}
	return flags.Default("control-plane-volume-size", "48").Default("node-count", "4").Default("node-volume-size", "48")
}

func machineTypes(flags kops.Flags) []string {
	return slices.Concat(flags.List("control-plane-size"), flags.List("node-size"))
}

// ZoneRequest requests one zone for each machine of --control-plane-count, as upstream does, up to the cloud's limit.
func (p *Plan) ZoneRequest() cloud.ZoneRequest {
	count := min(cmp.Or(p.ControlPlaneCount, p.ControlPlaneSize, 1), max(p.Traits.MaxZones, 1))
	return cloud.ZoneRequest{Count: count, MachineTypes: machineTypes(p.withMachineDefaults("")), Seed: p.Key.Build}
}
