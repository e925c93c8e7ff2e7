package remove

import (
	"errors"
	"slices"
	"strings"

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
	spec, _ := r.cluster.Spec()
	for _, left := range r.Report.Deleted {
		isSpec := left.HasSpec && left.Store == spec.Store
		isIgnoredMachine := left.Role == sweep.RoleInstance && r.ByKops+r.ByTerraform == 0
		if isSpec || isIgnoredMachine {
			r.kopsFailure = toolFailure("kops", "it reported no failure to delete, and left "+left.Kind+" "+left.ID)
			return
		}
	}
}

func toolFailure(tool, words string) error {
	rule, what := failure.DeleteFailed, tool+" failed to delete it"
	if diagnose.IsTransient(words) {
		rule, what = failure.DeleteHindered, "the cloud kept "+tool+" from deleting it"
	}
	return failure.Cause{Rule: rule, Key: words, Subject: tool}.Errorf("nothing of the cluster is left, but %s: %s", what, words)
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
		words = append(words, strings.TrimPrefix(lines[fatal], "Error: "))
	case proc.ExitCode(err) > 0:
		words = append(words, lines[len(lines)-1])
	}
	words = append(words, refusal)
	words = slices.DeleteFunc(words, func(word string) bool { return word == "" })
	return strings.Join(strings.Fields(strings.Join(words, "; ")), " ")
}
