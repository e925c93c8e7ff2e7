package remove

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

// ToolFailures is for a deletion that has left nothing. It returns an error if kops or Terraform failed, crashed or
// had to be stopped, so that others finished its work.
func (r Result) ToolFailures() error { return errors.Join(r.terraformFailure, r.kopsFailure) }

// checkKopsDeleted notes a failure if kops has reported none, and the sweeper still found the cluster itself. Lesser
// leftovers, such as DNS records and the volumes of tests, are usual.
func (r *removal) checkKopsDeleted() {
	if !r.KopsRan || r.kopsFailure != nil {
		return
	}
	spec := r.cluster.Spec()
	for _, left := range r.Report.Deleted {
		isSpec := left.HasSpec && left.Store == spec.Store
		isIgnoredMachine := left.Role == sweep.RoleInstance && r.ByKops+r.ByTerraform == 0
		if isSpec || isIgnoredMachine {
			r.kopsFailure = toolFailure("kops", "it reported no failure to delete, and left "+left.Kind+" "+left.ID)
			return
		}
	}
}

// toolFailure blames the tool only if its words show no reason of the cloud's.
func toolFailure(tool, words string) error {
	const format = "nothing of the cluster is left, but %s: %s"
	switch {
	case diagnose.IsTransient(words):
		return failure.Cause{Rule: failure.DeleteHindered, Key: words, Subject: tool}.Errorf(format, "the cloud kept "+tool+" from deleting it", words)
	case diagnose.IsDenial(words):
		// The diagnosis takes the cause from the cloud's answer.
		return fmt.Errorf(format, "the cloud refused a call of "+tool, words)
	}
	return failure.Cause{Rule: failure.DeleteFailed, Key: words, Subject: tool}.Errorf(format, tool+" failed to delete it", words)
}

// lastWords says in one line how the program behind err ended, in its own words where it had any. refusal is what it was
// still retrying, or "".
func lastWords(err error, refusal string) string {
	failed, ok := errors.AsType[*proc.Error](err)
	if !ok {
		return step.OneLine(err.Error())
	}
	words := []string{failed.Err.Error()}
	lines := strings.Split(failed.Stderr, "\n")
	isFatal := func(line string) bool {
		return strings.HasPrefix(line, "Error: ") || strings.HasPrefix(line, "panic: ")
	}
	fatal := slices.IndexFunc(lines, isFatal)
	switch {
	case fatal >= 0:
		record := events.FirstRecord(strings.Join(lines[fatal:], "\n"))
		words = append(words, strings.TrimPrefix(record, "Error: "))
	case proc.ExitCode(err) > 0:
		words = append(words, lines[len(lines)-1])
	}
	words = append(words, events.FirstRecord(refusal))
	words = slices.DeleteFunc(words, func(word string) bool { return word == "" })
	return step.OneLine(strings.Join(words, "; "))
}
