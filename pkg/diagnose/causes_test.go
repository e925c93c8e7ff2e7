package diagnose

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/boskos"
	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep/sweeptest"
	"github.com/kubetest2kops/kubetest2-kops/internal/target"
	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// diagnoseError diagnoses an Up that failed with err. If reword is set, it replaces the error's text first.
func diagnoseError(t *testing.T, err error, reword bool) []string {
	trace, dir := &step.Trace{}, t.TempDir()
	_ = step.Do(step.WithTrace(t.Context(), trace), step.UpVerb, func(context.Context) error { return err })
	file := step.File{Format: step.FileFormat, Spans: trace.Spans()}
	if reword {
		file.Spans[0].Detail = "it did not work"
	}
	if err := safefile.WriteJSON(filepath.Join(dir, step.FileName), file, 0o644); err != nil {
		t.Fatal(err)
	}
	d, readErr := Artifacts(t.Context(), dir)
	if readErr != nil {
		t.Fatal(readErr)
	}
	return summaries(d.Findings)
}

func TestTheProductsErrorsGiveOneFindingWhateverTheirWords(t *testing.T) {
	account := sweeptest.New("")
	version, _ := kops.ParseVersion("1.36.2")
	gaps := func(err error) sweep.Gaps { return sweep.Gaps{sweep.NewGap(account, "vpc", "r", "", err)} }
	for _, err := range []error{
		&owner.TakenError{Cluster: "a.b", Reason: "no e2e run made it", Evidence: "instance i-1", Advice: "Choose another --cluster-name"},
		boskos.InProject("p", boskos.ErrLost),
		target.NotSelected("a.b", errors.New("it is gone")),
		version.CheckKubernetes("v1.29.4"),
		&release.Error{Wanted: "kubectl"},
		&sweep.UnknownError{Cluster: "a.b", Gaps: gaps(sweeptest.ErrDenied)},
		&sweep.UnknownError{Cluster: "a.b", Gaps: gaps(errors.New("timeout"))},
		&sweep.UnknownRegionError{Cluster: "a.b", Resources: sweeptest.Resources("identity")},
		testresults.CheckRan([]testresults.Suite{{}}, testresults.FilterNames{}),
	} {
		reworded, asIs := diagnoseError(t, err, true), diagnoseError(t, err, false)
		if len(asIs) != 1 || strings.HasPrefix(asIs[0], "unknown") || !slices.Equal(reworded, asIs) {
			t.Errorf("%v:\nas it is %q\nreworded %q", err, asIs, reworded)
		}
	}
}

func TestEveryTypedRuleIsKnown(t *testing.T) {
	source, err := os.ReadFile("../../internal/failure/rules.go")
	ids := regexp.MustCompile(`Rule = "(.+)"`).FindAllSubmatch(source, -1)
	if err != nil || len(ids) == 0 {
		t.Fatalf("%d rules, %v", len(ids), err)
	}
	for _, id := range ids {
		if got := diagnoseError(t, failure.Cause{Rule: failure.Rule(id[1])}.Errorf("it failed"), false); len(got) != 1 || strings.HasPrefix(got[0], "unknown") {
			t.Errorf("%s gives %q", id[1], got)
		}
	}
	if got := diagnoseError(t, failure.Cause{Rule: "of-a-later-release"}.Errorf("it failed"), false); len(got) != 1 || !strings.HasPrefix(got[0], "unknown") {
		t.Errorf("got %q", got)
	}
}

func TestAnErrorThatRepeatsUntilTheDeadlineComesFirst(t *testing.T) {
	const logged = "\n  E0801 12:00:00.000000 37 balancer.go:221] Error fetching load balancer with Name=api"
	for repeats, want := range map[int]string{1: "deadline", 5: "task-failing"} {
		err := failure.Cause{Rule: failure.Deadline, Key: "1h"}.Errorf("kops update: reached the --deadline of 1h%s", strings.Repeat(logged, repeats))
		if got := diagnoseError(t, err, false); !strings.HasPrefix(got[0], want) {
			t.Errorf("after %d repeats: got %q, want %s first", repeats, got, want)
		}
	}
}
