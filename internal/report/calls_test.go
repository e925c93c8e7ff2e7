package report

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

func content(dir, name string) string {
	data, _ := os.ReadFile(filepath.Join(dir, name))
	return string(data)
}

// invokeTester writes the report of a call in which the named test fails.
func invokeTester(t *testing.T, dir, name string) {
	t.Helper()
	r, trace := Open(dir, nil, record.Key{}, false), &step.Trace{}
	_ = step.Do(step.WithTrace(t.Context(), trace), "Test", func(ctx context.Context) error {
		err := errors.Join(r.Write(ctx, trace), r.BeforeTester(ctx, t.TempDir()))
		junit := `<testsuite><testcase name="` + name + `"><failure>&lt;img src=x&gt; at a.go:3</failure></testcase></testsuite>`
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, "junit_01.xml"), []byte(junit), 0o644))
		summary, _, readErr := r.AfterTester(ctx)
		if err := errors.Join(err, readErr); err != nil {
			t.Fatal(err)
		}
		step.SetTests(ctx, summary)
		return errors.New("exit status 1")
	})
	if err := r.Write(t.Context(), trace); err != nil {
		t.Fatal(err)
	}
}

func TestEachCallKeepsItsResultsAndItsCause(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"first", "the second", "and the third"} {
		invokeTester(t, dir, name)
	}
	metadata, _ := MergeMetadata(dir, nil)
	verbs := strings.Split(content(dir, "junit_runner.xml"), "<testcase")
	for want, texts := range map[string][]string{
		"first":         {content(dir, "junit_01.call1.xml"), metadata["tests-call-1-cause"], verbs[1]},
		"the second":    {content(dir, "junit_01.call2.xml"), metadata["tests-call-2-cause"], verbs[2]},
		"and the third": {content(dir, "junit_01.xml"), metadata["failure-summary"], metadata["tests-failed-list"], verbs[3]},
	} {
		for _, text := range texts {
			if !strings.Contains(text, want) || want != "first" && strings.Contains(text, "first") {
				t.Errorf("want only %q in %s", want, text)
			}
		}
	}
	if page := content(dir, "report.html"); !strings.Contains(page, "Tests, call 3") || !strings.Contains(page, "a.go:3") || strings.Contains(page, "<img") {
		t.Errorf("the page is %s", page)
	}
	if hidden, _ := filepath.Glob(filepath.Join(dir, ".*")); len(hidden) > 0 {
		t.Errorf("it left %q", hidden)
	}
}

func TestOneFailureCountsOnce(t *testing.T) {
	dir := t.TempDir()
	invoke(t, dir, nil, "!Up", "Down")
	steps := content(dir, "junit_steps.xml")
	if n := strings.Count(content(dir, "junit_runner.xml")+steps, "<failure"); n != 1 || !strings.Contains(steps, "junit_runner.xml has the result of Up") {
		t.Errorf("%d failures, and the steps are %s", n, steps)
	}
}

func TestAWrappersMetadataOutlivesEveryRun(t *testing.T) {
	dir := t.TempDir()
	if _, err := MergeMetadata(dir, map[string]string{"revision": "abc"}); err != nil {
		t.Fatal(err)
	}
	invoke(t, dir, nil, "Build", "!Up")
	_, _ = MergeMetadata(dir, map[string]string{"between": "calls"})
	invoke(t, dir, nil, "Up")
	if metadata, _ := MergeMetadata(dir, nil); metadata["revision"]+metadata["between"] != "abccalls" || metadata["last-Build"]+metadata["seconds-build"]+metadata["failure-rule"] != "" {
		t.Errorf("got %v", metadata)
	}
}

// kubetest2's own testers fail if metadata.json holds anything but strings.
func TestATesterFindsOnlyStringsInTheMetadata(t *testing.T) {
	dir := t.TempDir()
	r := invoke(t, dir, nil, "Up")
	err := errors.Join(os.WriteFile(filepath.Join(dir, metadataFile), []byte(`{"links": {"a": "b"}, "shard": 3}`), 0o644), r.BeforeTester(t.Context(), t.TempDir()))
	if err := errors.Join(err, json.Unmarshal([]byte(content(dir, metadataFile)), new(map[string]string))); err != nil {
		t.Fatal(err)
	}
	_, err = MergeMetadata(dir, map[string]string{"shard": "changed"})
	_, _, readErr := r.AfterTester(t.Context())
	var after struct {
		Links struct{ A string }
		Shard string
	}
	if err := errors.Join(err, readErr, json.Unmarshal([]byte(content(dir, metadataFile)), &after)); err != nil || after.Links.A != "b" || after.Shard != "changed" {
		t.Errorf("got %+v, %v", after, err)
	}
}
