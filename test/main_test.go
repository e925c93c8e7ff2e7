// Package test drives the built programs through scenarios in the sandbox.
package test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/isolate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

const (
	// binVariable tells a scenario, in its namespaces, where the programs were built.
	binVariable = "KOPS_SCENARIO_BIN"
	// scenarioLimit ends a scenario that hangs. It is not a performance target.
	scenarioLimit = 12 * time.Minute
)

var (
	toolCache = tools.Default(os.Environ())
	runLong   = flag.Bool("long", false, "run the long scenarios too")
)

func TestMain(m *testing.M) {
	if isolate.IsInit() {
		code, err := isolate.Init()
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
		os.Exit(code)
	}
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	m.Run()
}

// prepare builds the programs, once. Its error says why scenarios cannot run here.
var prepare = sync.OnceValues(func() (skip bool, err error) {
	ctx := context.Background()
	if !toolCache.Complete() {
		return true, errors.New("the sandbox's tools are missing; make test installs them")
	}
	if err := isolate.Check(ctx); err != nil {
		return true, err
	}
	// The directory is kept, so that Go links only the programs that have changed.
	dir, err := filepath.Abs("../bin/scenarios")
	if err != nil {
		return false, err
	}
	os.Setenv(binVariable, dir)
	args := []string{"build", "-ldflags=-s -w", "-o", dir + "/", "./cmd/...", "./test/stock", "sigs.k8s.io/kubetest2", "sigs.k8s.io/kubetest2/kubetest2-tester-exec"}
	build := proc.Command{Path: "go", Args: args, Dir: "..", Env: []string{"CGO_ENABLED=0"}}
	if raceEnabled {
		build.Args, build.Env = append([]string{"build", "-race"}, args[1:]...), nil
	}
	return false, build.Run(ctx)
})

// require ends a test that has an error. It skips the test if skip is set and
// KOPS_SANDBOX_REQUIRED is not, and otherwise fails it.
func require(tb testing.TB, skip bool, err error) {
	tb.Helper()
	if err != nil && skip && os.Getenv("KOPS_SANDBOX_REQUIRED") == "" {
		tb.Skip(err)
	}
	if err != nil {
		tb.Fatal(err)
	}
}

// rerun runs this test binary again in namespaces of its own, and returns its output.
func rerun(tb testing.TB, args ...string) string {
	tb.Helper()
	skip, err := prepare()
	require(tb, skip, err)
	var out bytes.Buffer
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			args = append(args, "-"+f.Name+"="+f.Value.String())
		}
	})
	code, err := isolate.Rerun(tb.Context(), append(args, "-test.v"), nil, &out, &out)
	if err != nil || code != 0 {
		tb.Fatalf("exit %d, %v\n%s", code, err, &out)
	}
	return out.String()
}

func exactly(name string) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(name), "/", "$/^") + "$"
}

// scenario runs body in a sandbox of its own. Since that takes new namespaces,
// the test is run again inside them, and body is called only there.
func scenario(t *testing.T, config sandbox.Config, body func(*world)) {
	t.Helper()
	if isolate.Inside() {
		// Kill the programs before the test's own timeout, which would lose their output.
		ctx, cancel := poll.Within(t.Context(), scenarioLimit)
		t.Cleanup(cancel)
		t.Cleanup(func() { figure(processorTime(syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN).Seconds(), "s") })
		w := newWorld(ctx, t, config)
		// Fewer garbage collections save processor time, which is the scenarios' bottleneck.
		debug.SetGCPercent(400)
		w.setenv("GOGC=400")
		body(w)
		return
	}
	if testing.Short() {
		t.Skip("scenarios take a while")
	}
	t.Parallel()
	out := rerun(t, "-test.run="+exactly(t.Name()), "-test.timeout="+(scenarioLimit+time.Minute).String())
	if strings.Contains(out, "--- SKIP: "+t.Name()+" ") {
		t.Skip(out)
	}
	if !strings.Contains(out, "--- PASS: "+t.Name()+" ") {
		t.Fatalf("the scenario did not run:\n%s", out)
	}
	if m := figureLine.FindStringSubmatch(out); m != nil {
		t.Logf("processor time: %.5s s", m[1])
	}
}

// long leaves a test to make test-long, so that make test stays short. It is for one that varies another, or that costs
// much more than most, but not for the only test of a rule about what is deleted. except names the subtests that always run.
func long(t *testing.T, except ...string) {
	t.Helper()
	if !*runLong && !isolate.Inside() && !slices.Contains(except, path.Base(t.Name())) {
		t.Skip("make soak and make test-long run this, and so does -long")
	}
}

func processorTime(whose ...int) (total time.Duration) {
	for _, who := range whose {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage) // Its arguments are valid.
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

func program(name string) string { return filepath.Join(os.Getenv(binVariable), name) }

// needs adds optional tools to a scenario's tool cache.
func needs(t testing.TB, add func(*tools.Cache)) {
	wanted := toolCache
	if add(&wanted); !wanted.Complete() {
		require(t, true, errors.New("a tool is missing; make test-long installs it"))
	}
	if isolate.Inside() {
		toolCache = wanted
	}
}
