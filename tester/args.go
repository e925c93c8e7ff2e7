package tester

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
)

// ginkgoArgs puts the user's arguments after the tester's, so that they override them.
func (s *suite) ginkgoArgs(storageDriver string) []string {
	o := s.options
	args := []string{"--nodes=" + strconv.Itoa(o.Parallel), "--timeout=" + o.Timeout.String()}
	add := func(wanted bool, arg string) {
		if wanted {
			args = append(args, arg)
		}
	}
	attempts := strconv.Itoa(o.FlakeAttempts)
	filters := s.filters()
	for _, pattern := range filters.Skip {
		args = append(args, "--skip="+pattern)
	}
	for _, pattern := range filters.Focus {
		args = append(args, "--focus="+pattern)
	}
	add(filters.Labels != "", "--label-filter="+filters.Labels)
	add(o.FlakeAttempts > 1 && s.ginkgo1, "--flakeAttempts="+attempts)
	add(o.FlakeAttempts > 1 && !s.ginkgo1, "--flake-attempts="+attempts)
	// Prow highlights every line with red in it, such as "0 Failed".
	add(!s.colour && s.ginkgo1, "--noColor")
	add(!s.colour && !s.ginkgo1, "--no-color")
	own, _ := shell.Split(o.GinkgoArgs) // The options have been checked.
	if s.rerun != nil {
		own = withoutFlag(own, "focus")
	}
	return slices.Concat(args, own, []string{s.binaries.E2E.Path, "--"}, s.e2eArgs(storageDriver))
}

// filters are those that the tester's own flags ask for.
func (s *suite) filters() testresults.Filters {
	var f testresults.Filters
	o := s.options
	switch {
	case s.rerun != nil && s.ginkgo1: // It keeps only the last --focus.
		f.Focus = []string{strings.Join(s.rerun, "|")}
	case s.rerun != nil:
		f.Focus = s.rerun
	case o.FocusRegex != "":
		f.Focus = []string{o.FocusRegex}
	}
	switch {
	case o.SkipRegex != "":
		f.Skip = []string{o.SkipRegex}
	case s.rerun == nil: // A test that failed was not skipped.
		f.Skip = []string{skipRegex(s.cluster)}
	}
	if !s.ginkgo1 {
		f.Labels = o.LabelFilter
	}
	return f
}

// provider is e2e.test's name for the cloud.
func (s *suite) provider() string {
	tests := cmp.Or(s.binaries.Release.Version, s.cluster.kubernetes)
	traits := s.cluster.traits()
	if traits.Provider == "" || traits.ProviderSince > 0 && before(tests, traits.ProviderSince) {
		return "skeleton"
	}
	return traits.Provider
}

// e2eArgs derives e2e.test's flags from the cluster, less those that the user gives.
func (s *suite) e2eArgs(storageDriver string) []string {
	own, _ := shell.Split(s.options.TestArgs) // The options have been checked.
	own = withoutZeroNodes(own)
	if s.rerun != nil {
		own = withoutFlag(own, "ginkgo.focus")
	}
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
		add("context", c.context)
	}
	add("host", c.host)
	add("kubectl-path", s.binaries.Kubectl.Path)
	add("report-dir", s.artifacts)
	add("disable-log-dump", "true") // The deployer dumps.
	// Ginkgo writes one JSON report. If the user has asked for it, the JUnit file gives the results.
	if !s.ginkgo1 && !strings.Contains(s.options.GinkgoArgs, "-json-report") {
		add("ginkgo.json-report", filepath.Join(s.runDir, testresults.GinkgoReport))
	}
	add("provider", cmp.Or(s.options.Provider, s.provider()))
	add("cluster-tag", c.name)
	// Despite their names, these are for every cloud.
	add("gce-project", c.project)
	add("gce-region", c.region)
	if len(c.zones) > 0 {
		add("gce-zone", c.zones[0])
		add("gce-multizone", strconv.FormatBool(len(c.zones) > 1))
	}
	numNodes := s.allowed.numNodes(c.workers)
	if numNodes > 0 {
		add("num-nodes", strconv.Itoa(numNodes))
	}
	if s.allowed.maxUnready > 0 {
		add("allowed-not-ready-nodes", strconv.Itoa(s.allowed.notReadyNodes(c.workers)))
	}
	add("node-os-arch", c.workerArch)
	if nodeFlags := c.traits().NodeFlags; nodeFlags != nil {
		for _, flag := range nodeFlags(c.name, c.workerGroups) {
			add(flag[0], flag[1])
		}
	}
	add("non-blocking-taints", c.nonBlockingTaints())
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

// withoutFlag drops each use of a flag that takes a value.
func withoutFlag(args []string, name string) []string {
	var kept []string
	for i := 0; i < len(args); i++ {
		if flagName(args[i]) != name {
			kept = append(kept, args[i])
		} else if !strings.Contains(args[i], "=") {
			i++
		}
	}
	return kept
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
