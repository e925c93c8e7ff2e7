package test

import (
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
)

func TestNamedKopsCannotBeHad(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{}, func(w *world) {
		old := w.write("old-kops", "%s", fakeKops)
		tester := []string{"--test=exec", "--", "echo", "the tester", "ran"}
		const ran, both = `(?m)^the tester ran`, `using \S+/old-kops in place of \S*missing`
		expectDeletions := func(want int) {
			w.Helper()
			if got := strings.Count(w.kopsCalls(), "delete cluster"); got != want {
				w.Errorf("kops was told to delete %d times, want %d", got, want)
			}
		}

		w.start(otherCloud("azure", old, "--up")...).passes()
		w.start(otherCloud("azure", "", append([]string{"--kops-version=file:///missing/1.37.0"}, tester...)...)...).
			expectCause("Up !Test", "download").says(both).neverSays(ran)
		w.start(otherCloud("azure", "", tester...)...).passes().says(ran)
		w.start(otherCloud("azure", "missing", append([]string{"--down"}, tester...)...)...).fails().says(both, `Down: passed`).neverSays(ran)
		expectDeletions(1)

		w.start(otherCloud("azure", old, "--up")...).passes()
		w.start(otherCloud("azure", "missing", "--down")...).passes().says(both)
		expectDeletions(2)

		// kubetest2's own lifecycle does not call Down after Init fails.
		w.start(otherCloud("azure", old, "--up")...).passes()
		stock := append([]string{"stock"}, otherCloud("azure", "missing", append([]string{"--down"}, tester...)...)[2:]...)
		w.start(stock...).fails().says(both).neverSays(ran)
		expectDeletions(3)
	})
}
