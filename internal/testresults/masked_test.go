package testresults

import (
	"regexp"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
)

func TestAMaskedNameStillSelectsItsTest(t *testing.T) {
	for _, suite := range []string{"", "Suite"} {
		pattern := FailedTest{Suite: suite, Name: "logs in as " + redact.Mask + " twice"}.pattern()
		if !regexp.MustCompile(pattern).MatchString("Suite logs in as me twice") {
			t.Errorf("got %s", pattern)
		}
	}
}
