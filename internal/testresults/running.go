package testresults

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// progressLine heads a progress report, which Ginkgo prints for each running test as soon as it gets a signal.
var progressLine = regexp.MustCompile(`^\s*(\S.*) \(Spec Runtime: ([\d.hmµns]+)\)\s*$`)

// Running finds the tests that Ginkgo's output names as running. Ginkgo writes its reports only after the
// tests' clean-up, and may be killed before that.
type Running struct {
	mu    sync.Mutex
	tests []Test
}

// Scan takes whole lines of output.
func (r *Running) Scan(output string) {
	const most = 1000
	r.mu.Lock()
	defer r.mu.Unlock()
	for line := range strings.Lines(output) {
		m := progressLine.FindStringSubmatch(printable(line))
		if m == nil || len(r.tests) == most {
			continue
		}
		took, _ := time.ParseDuration(m[2]) // The time is optional.
		if name := clip(oneLine(m[1]), maxMessage); !slices.ContainsFunc(r.tests, func(t Test) bool { return t.Name == name }) {
			r.tests = append(r.tests, Test{Name: name, Seconds: took.Seconds()})
		}
	}
}

// Tests returns those found so far.
func (r *Running) Tests() []Test {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.tests)
}
