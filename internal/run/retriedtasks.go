package run

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

var (
	// failingTask is kops' line for a cloud resource that it cannot make yet, and will retry for ten minutes.
	failingTask = regexp.MustCompile(`error running task "([^"]+)" \([^)]*\): (.*)`)
	requestID   = regexp.MustCompile(`RequestID: [^,]*, `)
)

// A taskFailure is the first line in which kops reported a task's error.
type taskFailure struct{ task, line, message string }

// retriedTasks are the tasks that one kops command has retried, in the order of their first failures.
type retriedTasks struct{ failures []taskFailure }

// read takes lines of kops' standard error. It logs each failing task once, so that a stuck update is not silent.
func (r *retriedTasks) read(lines []byte) {
	for line := range strings.Lines(string(lines)) {
		m := failingTask.FindStringSubmatch(line)
		if m == nil || slices.ContainsFunc(r.failures, func(f taskFailure) bool { return f.task == m[1] }) {
			continue
		}
		failure := taskFailure{m[1], strings.TrimSpace(line), requestID.ReplaceAllString(m[2], "")}
		r.failures = append(r.failures, failure)
		klog.Infof("kops will retry %q: %s", failure.task, step.OneLine(failure.message))
	}
}

// withFirstFailures puts, before the end of kops' output, the first error of each task that fails there with
// another. A task that has half made its resource may afterwards complain only about that resource.
func (r *retriedTasks) withFirstFailures(tail string) string {
	var lines []string
	withoutIDs := requestID.ReplaceAllString(tail, "")
	for _, f := range r.failures {
		isNamed := strings.Contains(tail, `task "`+f.task+`"`) || strings.Contains(tail, "task "+f.task+". ")
		if isNamed && !strings.Contains(withoutIDs, f.message) {
			lines = append(lines, f.line)
		}
	}
	if lines == nil {
		return tail
	}
	return strings.Join(append(lines, "…", tail), "\n")
}
