package driver

import (
	"errors"
	"slices"
	"strings"

	"sigs.k8s.io/kubetest2/pkg/app/shim"
	"sigs.k8s.io/kubetest2/pkg/artifacts"

	"github.com/kubetest2kops/kubetest2-kops/deployer"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
	"github.com/kubetest2kops/kubetest2-kops/internal/testflags"
	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
)

// checkRerun rejects --rerun-failed when there is no test to run. An invocation that deletes an existing
// cluster is accepted, so that Down runs, and its tester fails.
func (j *job) checkRerun() error {
	tests, err := testflags.Parse(j.testerArgs)
	if err != nil || !tests.RerunFailed || j.Test != ownTester || j.DryRun || j.deletesExisting() {
		return nil //nolint:nilerr // The tester's own check reports its arguments.
	}
	_, err = testresults.ReadFailed(artifacts.BaseDir())
	if errors.Is(err, testresults.ErrNoneFailed) && (j.AllowNoTests || tests.AllowNoTests) {
		return nil
	}
	return err
}

// rerunHint gives the command that runs the failed tests again, or "" if there is none.
func (j *job) rerunHint(tests testresults.Summary) string {
	if j.Test != ownTester || j.env.InProw() || !slices.ContainsFunc(slices.Concat(tests.Failures, tests.Running), func(t testresults.Test) bool { return !t.Setup }) {
		return ""
	}
	intro, done := "To run only these again:", []string{"--up", "--build"}
	switch {
	case j.Down && j.Up:
		intro, done = "To run only these again, on a new cluster:", nil
	case j.Down:
		intro = "To run only these again, bring the cluster up, and then:"
		done = append(done, "--down")
	}
	words := []string{shim.BinaryName, deployer.Name}
	for i := 0; i < len(j.args); i++ {
		switch name, _, hasValue := strings.Cut(j.args[i], "="); {
		case !j.Down && strings.HasPrefix(name, "--upgrade-"): // The cluster stays, and has been upgraded.
			if !hasValue {
				i++
			}
		case !slices.Contains(done, name):
			words = append(words, j.args[i])
		}
	}
	// The binaries that were built are in this run's directory.
	if slices.Contains(j.testerArgs, "--use-built-binaries") && !j.flags.Changed("run-id") {
		words = append(words, "--run-id="+j.ID)
	}
	words = slices.Concat(words, []string{"--"}, j.testerArgs)
	if !slices.Contains(j.testerArgs, "--rerun-failed") {
		words = append(words, "--rerun-failed")
	}
	return "  " + intro + "\n    " + shell.Join(words) + "\n"
}
