package tester

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/kopsname"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
)

// ginkgoArgs puts the user's own after the tester's, so that they win.
func (s *suite) ginkgoArgs(storageDriver string) []string {
	o := s.options
	args := []string{"--nodes=" + strconv.Itoa(o.Parallel), "--timeout=" + o.Timeout.String(), "--skip=" + cmp.Or(o.SkipRegex, skipRegex(s.cluster))}
	add := func(wanted bool, arg string) {
		if wanted {
			args = append(args, arg)
		}
	}
	attempts := strconv.Itoa(o.FlakeAttempts)
	add(o.FocusRegex != "", "--focus="+o.FocusRegex)
	add(o.LabelFilter != "" && !s.ginkgo1, "--label-filter="+o.LabelFilter)
	add(o.FlakeAttempts > 1 && s.ginkgo1, "--flakeAttempts="+attempts)
	add(o.FlakeAttempts > 1 && !s.ginkgo1, "--flake-attempts="+attempts)
	// Prow highlights every line with red in it, such as "0 Failed".
	add(!s.colour && s.ginkgo1, "--noColor")
	add(!s.colour && !s.ginkgo1, "--no-color")
	own, _ := shell.Split(o.GinkgoArgs) // The options have been checked.
	return slices.Concat(args, own, []string{s.binaries.E2E.Path, "--"}, s.e2eArgs(storageDriver))
}

// e2eArgs derives e2e.test's flags from the cluster, less those that the user gives.
func (s *suite) e2eArgs(storageDriver string) []string {
	own, _ := shell.Split(s.options.TestArgs) // The options have been checked.
	own = withoutZeroNodes(own)
	var args []string
	add := func(name, value string) {
		given := slices.ContainsFunc(own, func(arg string) bool { return flagName(arg) == name })
		if value != "" && !given {
			args = append(args, "--"+name+"="+value)
		}
	}
	c := s.cluster
	add("kubeconfig", c.kubeconfig)
	if !c.isCurrent {
		add("context", c.name)
	}
	add("host", c.host)
	add("kubectl-path", s.binaries.Kubectl.Path)
	add("report-dir", s.artifacts)
	add("disable-log-dump", "true") // The deployer dumps.
	// e2e.test's Azure provider needs a configuration file that kops does not export, and it has none for DigitalOcean.
	add("provider", cmp.Or(s.options.Provider, map[string]string{"aws": "aws", "gce": "gce"}[c.cloud], "skeleton"))
	add("cluster-tag", c.name)
	// Despite their names, these are for every cloud.
	add("gce-project", c.project)
	add("gce-region", c.region)
	if len(c.zones) > 0 {
		add("gce-zone", c.zones[0])
		add("gce-multizone", strconv.FormatBool(len(c.zones) > 1))
	}
	if c.workers > 0 {
		add("num-nodes", strconv.Itoa(c.workers))
	}
	add("node-os-arch", c.workerArch)
	if c.cloud == "gce" {
		add("node-tag", c.gceNodeTag())
		add("node-instance-group", c.gceGroups())
	}
	const role = "node-role.kubernetes.io/"
	add("non-blocking-taints", role+"master,"+role+"api-server,"+role+"control-plane")
	add("storage.testdriver", storageDriver)
	return append(args, own...)
}

func flagName(arg string) string {
	if !strings.HasPrefix(arg, "-") {
		return ""
	}
	name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
	return name
}

// withoutZeroNodes drops -num-nodes=0, which hundreds of jobs pass to mean "work it out".
func withoutZeroNodes(args []string) []string {
	var kept []string
	for i := 0; i < len(args); i++ {
		switch bare := strings.TrimLeft(args[i], "-"); {
		case flagName(args[i]) != "num-nodes":
		case bare == "num-nodes=0":
			continue
		case bare == "num-nodes" && i+1 < len(args) && args[i+1] == "0":
			i++
			continue
		}
		kept = append(kept, args[i])
	}
	return kept
}

const maxGCEName = 63

func (f facts) gceNodeTag() string {
	const suffix = "-k8s-io-role-node"
	return kopsname.Fit(kopsname.Dashed(f.name), maxGCEName-len(suffix)) + suffix
}

// gceGroups names the managed instance groups: kops makes one for each zone of an instance group.
func (f facts) gceGroups() string {
	var names []string
	for _, pair := range f.workerGroups {
		group, zone := pair[0], pair[1]
		names = append(names, kopsname.Fit(kopsname.Dashed(zone[strings.LastIndex(zone, "-")+1:]+"-"+group+"-"+f.name), maxGCEName))
	}
	return strings.Join(names, ",")
}
