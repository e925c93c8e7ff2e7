// Package plantest makes invocations for tests.
package plantest

import (
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
	"github.com/kubetest2kops/kubetest2-kops/internal/testflags"
)

// Parse reads a line of variables, flags and tester flags. The time, the home directory and the other paths are fixed.
func Parse(line string) (in plan.Invocation, err error) {
	words, err := shell.Split(line)
	if err != nil {
		return in, err
	}
	in = plan.Invocation{
		Options: plan.DefaultOptions(), Environ: []string{"HOME=/home/me", "USER=me"}, Artifacts: "/logs/artifacts", RunDir: "/run",
		Now: time.Date(2026, 8, 1, 12, 0, 0, 0, time.UTC), Nonce: "abcdef",
	}
	for ; !strings.HasPrefix(words[0], "-"); words = words[1:] {
		in.Environ = append(in.Environ, words[0])
	}
	if i := slices.Index(words, "--"); i >= 0 {
		if in.Tests, err = testflags.Parse(words[i+1:]); err != nil {
			return in, err
		}
		words = words[:i]
	}
	flags, _ := flagx.New(&in.Options)
	flags.BoolVar(&in.Build, "build", false, "")
	flags.BoolVar(&in.Up, "up", false, "")
	flags.BoolVar(&in.Down, "down", false, "")
	err = flagx.Parse(flags, words)
	return in, err
}
