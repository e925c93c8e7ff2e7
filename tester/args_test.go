package tester

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/testflags"
)

func TestAzureIsAProviderFromTheVersionThatNeedsNoFile(t *testing.T) {
	for version, want := range map[string]string{"v1.29.9": "skeleton", "v1.30.0": "azure", "v1.35.0-alpha.1": "azure"} {
		if args := argsOf(t, facts{cloud: "azure", kubernetes: version}, false); !slices.Contains(args, "--provider="+want) {
			t.Errorf("%s: got %q", version, args)
		}
	}
}

func TestARerunHasNoOtherFocus(t *testing.T) {
	options, err := testflags.Parse([]string{"--focus-regex=wide", "--ginkgo-args=--focus wide -v", "--test-args=-ginkgo.focus=wide --x"})
	if err != nil {
		t.Fatal(err)
	}
	got := strings.Join((&suite{options: options, rerun: []string{"a", "b"}}).ginkgoArgs(""), " ")
	if strings.Contains(got, "wide") || strings.Contains(got, "--skip") || !strings.Contains(got, "--focus=a --focus=b --no-color -v") || !strings.HasSuffix(got, "--x") {
		t.Errorf("got %s", got)
	}
}

func TestGinkgo1GetsOneFocus(t *testing.T) {
	args := (&suite{options: &testflags.Options{}, ginkgo1: true, rerun: []string{"a$", "b$"}}).ginkgoArgs("")
	if !slices.Contains(args, "--focus=a$|b$") {
		t.Errorf("got %q", args)
	}
}
