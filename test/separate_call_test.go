package test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

func TestLaterCallsOnAClusterThatLacksANode(t *testing.T) {
	long(t)
	scenario(t, with(fault.NodeNeverJoins), func(w *world) {
		w.setenv("KUBECONFIG=" + filepath.Join(w.work, "own.config"))
		w.start(named(nameA, "--up", "--max-unready-nodes=1", "--stderrthreshold=WARNING")...).passes().neverSays(`(?m)^I\d{4} `)

		// These programs print their arguments.
		bin := w.TempDir()
		for _, name := range []string{"ginkgo", "e2e.test"} {
			w.check(os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\necho got \"$@\"\n"), 0o755))
		}
		test := func(more ...string) *process {
			more = append(more, "--allow-no-tests", "--test=kops", "--", "--use-binaries-from-path")
			return w.start(append([]string{"sh", "-c", `PATH=$0:$PATH exec "$@"`, bin}, named(nameA, more...)...)...)
		}
		test().passes().says(`got .* --num-nodes=1 --allowed-not-ready-nodes=1 `)
		test("--max-unready-nodes=2").passes().says(`got .* --num-nodes=1 --allowed-not-ready-nodes=2 `)

		rename := "--pre-test-cmd=kubectl,config,rename-context," + nameA + ",mine"
		failing := `echo '<testsuite><testcase name="a"><failure/></testcase></testsuite>' >\$ARTIFACTS/junit_01.xml; exit 1`
		w.start(named(nameA, rename, "--test=exec", "--", "sh", "-c", failing)...).fails().neverSays(`does not exist|is not ready`)
		gates := w.span("PreTestCmd / check gates")
		if gates.Result != step.Passed {
			w.Errorf("after the context was renamed, the gates have %s: %s", gates.Result, gates.Detail)
		}

		w.start("kops-e2e", "status").passes()
		first := w.start("kops-e2e", "extend", "--by=1d")
		second := w.start("kops-e2e", "extend", "--by=1h")
		first.passes()
		second.passes()
		w.start("kops-e2e", "list").passes().says(`in (37h0m|36h5\dm)`)
		w.start("kops-e2e", "extend", "--by=364d").fails().says(`nothing was changed: --by: a cluster may have at most 365d`)
	})
}
