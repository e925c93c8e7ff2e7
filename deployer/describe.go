package deployer

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

var releaseBranch = regexp.MustCompile(`/release-(1\.\d+)/`)

// likelyKops is the version that the flags point to, or the newest if they do not say.
func (p *plan) likelyKops() kops.Version {
	text := p.KopsVersion
	if m := releaseBranch.FindStringSubmatch(p.KopsVersionMarker); m != nil {
		text = m[1]
	}
	version, _ := kops.ParseVersion(text + ".0") // The zero version is the newest.
	return version
}

// describe writes the plan, with <placeholders> for what only the network or the disk can tell.
func (p *plan) describe(w io.Writer) {
	fact := func(name, value string) {
		if value != "" {
			fmt.Fprintf(w, "%-16s %s\n", name+":", value)
		}
	}
	store := func(s cloud.Store) string {
		if s.Create {
			return s.URL + " (made and deleted by the run)"
		}
		return s.URL
	}
	fact("cluster", p.name)
	fact("cloud", p.cloudName)
	fact("state store", store(p.state))
	fact("discovery store", store(p.discovery))
	fact("kubeconfig", p.kubeconfig)
	fact("kops", release.Current(cmp.Or(p.kopsSpec(), p.KopsBinaryPath)))
	fact("kubernetes", release.Current(p.KubernetesVersion))
	if p.downloadsTests() {
		request := p.tests.Request()
		fact("test package", cmp.Or(request.Version, release.Current(request.Marker)))
	}
	if p.leases() {
		fact("project", "a "+p.BoskosResourceType+" leased from "+p.BoskosLocation)
	}
	fact("publish to", p.markerDestination())
	if p.build {
		stage, _ := p.stageLocation("<commit>")
		fmt.Fprintf(w, "\nBuild, staged in %s:\n  %s\n", stage, p.makeCommand(stage))
	}
	commands := kops.Commands{Cluster: p.name, Version: p.likelyKops()}
	for _, verb := range []struct {
		name     string
		wanted   bool
		commands [][]string
	}{{"Up", p.up, p.upCommands(commands)}, {"Down", p.down, p.downCommands(commands)}} {
		if verb.wanted {
			fmt.Fprintf(w, "\n%s:\n", verb.name)
			for _, words := range verb.commands {
				fmt.Fprintln(w, " ", shell.Join(words))
			}
		}
	}
}

func withProgram(program string, lists [][]string) [][]string {
	for i, args := range lists {
		lists[i] = append([]string{program}, args...)
	}
	return lists
}

func withKops(lists ...[]string) [][]string { return withProgram("kops", lists) }

// withTerraform returns nothing for a job that does not use it.
func (p *plan) withTerraform(lists ...[]string) [][]string {
	if !p.usesTerraform() {
		return nil
	}
	return withProgram(cmp.Or(p.TerraformBinaryPath, "terraform"), lists)
}

func (p *plan) upCommands(c kops.Commands) [][]string {
	found := findings{kubernetes: "<Kubernetes build>", adminAccess: cmp.Or(p.givenAdminAccess(), "<own address>"), publicKey: "<SSH public key>", zones: p.givenZones()}
	if len(found.zones) == 0 {
		found.zones = []string{"<zones>"}
	}
	if release.IsVersion(p.KubernetesVersion) {
		found.kubernetes = strings.TrimPrefix(p.KubernetesVersion, "v")
	}
	list := withKops(c.Create(p.createFlags(found)))
	if p.TemplatePath != "" {
		list = withKops(c.Render(p.TemplatePath, "<values>", "<manifest>"), c.CreateFrom("<manifest>"), c.Preview())
	}
	if fields := p.ControlPlaneInstanceGroupOverrides; len(fields) > 0 {
		list = append(list, withKops(c.EditGroup("<each control-plane group>", fields))...)
	}
	if fields := p.NodeInstanceGroupOverrides; len(fields) > 0 {
		list = append(list, withKops(c.EditGroup("<each worker group>", fields))...)
	}
	if p.usesTerraform() {
		return slices.Concat(list, withKops(c.WriteTerraform("<directory>")), p.withTerraform(terraformInit, terraformApply),
			withKops(c.ExportKubeconfig(p.adminLifetime()), c.Validate()))
	}
	return append(list, withKops(c.Update(p.adminLifetime()), c.Validate())...)
}

func (p *plan) downCommands(c kops.Commands) [][]string {
	dump := kops.DumpOptions{
		Dir: "<logs>", PrivateKey: cmp.Or(p.givenPrivateKey(), "<SSH private key>"), SSHUser: cmp.Or(p.givenSSHUser(), "<SSH user>"),
		MaxNodes: p.MaxNodesToDump, NodeTimeout: p.NodeDumpTimeout,
	}
	dumps := slices.DeleteFunc([][]string{c.Dump(dump), c.DumpObjects(dump)}, func(args []string) bool { return args == nil })
	return slices.Concat(withKops(dumps...), withKops(c.GetCluster("yaml"), c.GetGroups("yaml")),
		p.withTerraform(terraformDestroy), withKops(c.Delete(deletePause, p.DeleteTimeout)))
}
