package deployer

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// Describe writes the plan for --dry-run: a summary, and then the commands of each wanted verb. s is a run.Preview.
func Describe(w io.Writer, s *run.State, verbs []Verb) {
	describeSummary(w, s)
	for _, v := range verbs {
		if v.Steps == nil || !v.Wanted(s.Plan) {
			continue
		}
		heading := v.Name
		if v.Remark != nil {
			heading += ", " + v.Remark(s)
		}
		fmt.Fprintf(w, "\n%s:\n", heading)
		for _, st := range v.Steps(s) {
			if st.Omit || st.Commands == nil {
				continue
			}
			for _, line := range st.Commands() {
				fmt.Fprintln(w, " ", line)
			}
		}
	}
}

func describeSummary(w io.Writer, s *run.State) {
	p := s.Plan
	row := func(name, value string) {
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
	row("cluster", p.Name)
	row("cloud", p.CloudName)
	row("state store", store(s.Resolved.Stores.State))
	row("discovery store", store(s.Resolved.Stores.Discovery))
	row("kubeconfig", p.Kubeconfig)
	row("kops", release.Current(cmp.Or(p.KopsSpec, p.KopsBinaryPath)))
	if !p.BuildsKubernetes {
		row("kubernetes", release.Current(p.KubernetesVersion))
	}
	row("new kops", release.Current(cmp.Or(p.Upgrade.KopsSpec, p.Upgrade.KopsPath)))
	row("new kubernetes", release.Current(p.UpgradeKubernetesVersion))
	if p.DownloadsTests {
		request := p.Tests.Request()
		if request.FollowCluster {
			request.Version = "the cluster's version"
		}
		row("test package", cmp.Or(request.Version, release.Current(request.Marker)))
	}
	if p.Leases {
		row("project", "a "+p.BoskosResourceType+" leased from "+p.BoskosLocation)
	}
	row("publish to", p.MarkerDestination)
	for _, warning := range slices.Concat(p.Warnings, p.UpgradeSkew()) {
		row("warning", warning)
	}
}
