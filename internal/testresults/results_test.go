package testresults

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func unmasked(text string) string { return text }

type fataler interface{ Fatal(...any) }

func write(t fataler, dir, name, text string) string {
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
	return path
}

// sample returns a report that Ginkgo 2 wrote. The JSON and XML samples come from the same run.
func sample(t fataler, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func read(t *testing.T, name, text string) []Suite {
	t.Helper()
	suites, err := Read(t.Context(), name, strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return suites
}

func TestBothOfGinkgosReports(t *testing.T) {
	const failures = `^Pods fail: wanted 1 got 2 \(\S+_test.go:\d+\)\nPods panic: .*boom \(\S+_test.go:\d+\)\nPods time out: A node timeout occurred.*$`
	// Ginkgo's JUnit does not say that a test had a second attempt.
	for name, counts := range map[string]string{"ginkgo.json": "2 passed, 3 failed, 1 flaked, 3 skipped", "ginkgo.xml": "3 passed, 3 failed, 0 flaked, 3 skipped"} {
		for _, start := range []string{"", "\ufeff"} {
			s := Summarize(read(t, name, start+sample(t, name)), unmasked)
			if list := s.Metadata()["tests-failed-list"]; s.Counts() != counts || !regexp.MustCompile(failures).MatchString(list) || !strings.HasPrefix(s.Slowest[0].Name, "Pods run") {
				t.Errorf("%s: got\n%s", name, s)
			}
		}
	}
}

func TestOtherJUnit(t *testing.T) {
	for text, want := range map[string]string{
		`<testsuite><testcase name="a"/><testcase name="b"><error message="x"/></testcase><testcase name="c"><skipped/></testcase></testsuite>`:         "1 passed, 1 failed, 0 flaked, 1 skipped",
		`<testsuites><testsuite><testcase name="a"><failure/></testcase><testcase name="a"/></testsuite></testsuites>`:                                  "0 passed, 0 failed, 1 flaked, 0 skipped",
		`<testsuite><testcase name="a" classname="x"><failure/></testcase><testcase name="a" classname="y"/></testsuite>`:                               "1 passed, 1 failed, 0 flaked, 0 skipped",
		`<testsuite><testcase name="a"><flakyFailure message="x"/></testcase></testsuite>`:                                                              "0 passed, 0 failed, 1 flaked, 0 skipped",
		"<?xml version='1.0' encoding='ISO-8859-1'?>\r\n<testsuites><testcase name='caf\xe9' time='NaN'/><testcase name='b' time='+Inf'/></testsuites>": "2 passed, 0 failed, 0 flaked, 0 skipped",
	} {
		s := Summarize(read(t, "a.xml", text), unmasked)
		if _, err := json.Marshal(s); s.Counts() != want || err != nil {
			t.Errorf("%s: got %s, %v", text, s.Counts(), err)
		}
	}
}

func TestOnlyNewReportsAreRead(t *testing.T) {
	artifacts, runDir := t.TempDir(), t.TempDir()
	const one = `<testsuite><testcase name="a"/></testsuite>`
	old := write(t, artifacts, "junit_old.xml", one)
	before := Take(t.Context(), artifacts, runDir)
	if err := os.Rename(old, filepath.Join(artifacts, "junit_moved.xml")); err != nil {
		t.Fatal(err)
	}
	write(t, runDir, GinkgoReport, sample(t, "ginkgo.json"))
	for name, text := range map[string]string{
		"junit_01.xml": sample(t, "ginkgo.xml"), "a/b/any.xml": one, "junit_runner.xml": one, "pom.xml": "<project/>", "pods.json": `[{"kind": "Pod"}]`,
		"junit_cut.xml": `<testsuite><testcase name="a"><skipped/></testcase><testca`,
	} {
		write(t, artifacts, name, text)
	}
	results := before.ReadNew(t.Context())
	suites, names, err := results.Suites, results.Names, results.Err
	if got := Summarize(suites, unmasked).Counts(); got != "3 passed, 3 failed, 1 flaked, 3 skipped" || strings.Join(names, " ") != "a/b/any.xml junit_01.xml junit_cut.xml" {
		t.Errorf("got %s from %q", got, names)
	}
	if err == nil || !strings.Contains(err.Error(), "junit_cut.xml") {
		t.Errorf("the error is %v", err)
	}
}

func TestWhyNoTestRan(t *testing.T) {
	tests := []Test{{Name: "a [Slow]"}, {Name: "b [Serial]"}, {Name: "c", Message: "needs a GPU"}}
	for want, filters := range map[string]Filters{
		`FOCUS 'z' matches none of the 3 tests`:                                          {Focus: []string{"z"}},
		`no longer have the tag [k8s.io]`:                                                {Focus: []string{`\[k8s.io\]\sNetworking`}},
		`inside single quotes write one`:                                                 {Focus: []string{`\\[Slow\\]`}},
		`SKIP removed the 1 test that FOCUS chose; its pattern '\[Serial\]' matches 1`:   {Focus: []string{"Serial"}, Skip: []string{`(x|y)|\[Serial\]`}},
		`its pattern '[Serial]' matches 3, because [Serial] stands for any one of those`: {Skip: []string{"z|[Serial]"}},
		`chose to skip, the first with: needs a GPU`:                                     {Focus: []string{"^Suite c$"}},
		`LABELS 'x' removed the 2 tests that the other filters left`:                     {Skip: []string{"c$"}, Labels: "x"},
	} {
		err := CheckRan([]Suite{{Name: "Suite", Tests: tests, Filters: &filters}}, FilterNames{"FOCUS", "SKIP", "LABELS"})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %s", filters, err, want)
		}
	}
	for _, suites := range [][]Suite{nil, {{Tests: tests}, {Tests: []Test{{Outcome: Passed}}}}} {
		if err := CheckRan(suites, FilterNames{}); err != nil {
			t.Errorf("%+v: %v", suites, err)
		}
	}
}

func TestTheFailedListFocusesOnTheFailedTestsAlone(t *testing.T) {
	all := read(t, "a.json", sample(t, "ginkgo.json"))[0]
	for _, name := range []string{"ginkgo.json", "ginkgo.xml"} {
		dir := t.TempDir()
		// A call that ran no tests does not change the list of failed tests.
		if err := errors.Join(WriteFailed(dir, read(t, name, sample(t, name))), WriteFailed(dir, []Suite{{Tests: []Test{{Name: "x"}}}})); err != nil {
			t.Fatal(err)
		}
		list, err := ReadFailed(dir)
		focus := regexp.MustCompile(strings.Join(list.Patterns(), "|"))
		for _, test := range append(all.Tests, Test{Name: "Pods fail twice"}) {
			if err != nil || focus.MatchString(all.Name+" "+test.Name) != (test.Outcome == Failed) {
				t.Errorf("%s: %s and %q, %v", name, focus, test.Name, err)
			}
		}
		if err := WriteFailed(dir, []Suite{{Tests: []Test{{Name: "x", Outcome: Passed}}}}); err != nil {
			t.Fatal(err)
		}
		if _, err := ReadFailed(dir); !errors.Is(err, ErrNoneFailed) {
			t.Errorf("after a pass: %v", err)
		}
	}
}

func TestSummariesAreMaskedAndBounded(t *testing.T) {
	tests := slices.Repeat([]Test{{Name: "a\x1b[31m\nhunter2", Message: strings.Repeat("é", 498) + "hunter2 and more", Outcome: Failed}}, 60)
	s := Summarize([]Suite{{Tests: tests}}, strings.NewReplacer("hunter2", "***").Replace)
	text := s.String() + s.Metadata()["tests-failed-list"] + s.Failures[0].Message
	if strings.Contains(text, "hun") || strings.Contains(text, "\x1b") || !strings.Contains(text, "and 40 more") || !strings.Contains(text, "and 10 more") {
		t.Errorf("got %s", text)
	}
}

func TestRunningTests(t *testing.T) {
	var r Running
	r.Scan("Here's a current progress report:\n  \x1b[0mPods \x1b[38;5;214mhang\x1b[0m (Spec Runtime: 1m2.5s)\r\n    In [It] (Node Runtime: 1m2s)\n  Pods hang (Spec Runtime: 1m9s)\n")
	if got := r.Tests(); len(got) != 1 || got[0].Timed() != "Pods hang (1m3s)" {
		t.Errorf("got %+v", got)
	}
}

func TestAnyNamesAreCountedAndCanBeFocused(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(r *rapid.T) {
		names := rapid.SliceOfNDistinct(rapid.StringMatching(`[a-c][a-c <&"\[\]().*|\\é]{0,8}`), 1, 6, rapid.ID).Draw(r, "names")
		failed := rapid.IntRange(1, len(names)).Draw(r, "failed")
		var specs []ginkgoSpec
		var junit strings.Builder
		for i, name := range names {
			state, child := "passed", ""
			if i < failed {
				state, child = "failed", "<failure/>"
			}
			specs = append(specs, ginkgoSpec{LeafNodeType: "It", LeafNodeText: name, State: state})
			junit.WriteString(`<testcase name="`)
			_ = xml.EscapeText(&junit, []byte(name))
			junit.WriteString(`">` + child + "</testcase>")
		}
		encoded, _ := json.Marshal(specs)
		for file, text := range map[string]string{
			"a.json": fmt.Sprintf(`[{"SuitePath": "", "SuiteDescription": "S", "SpecReports": %s}]`, encoded), "a.xml": "<testsuite>" + junit.String() + "</testsuite>",
		} {
			suites, err := Read(r.Context(), file, strings.NewReader(text))
			err = errors.Join(err, WriteFailed(dir, suites))
			list, listErr := ReadFailed(dir)
			if s := Summarize(suites, unmasked); err != nil || listErr != nil || len(s.Failures) != failed || s.Passed != len(names)-failed {
				r.Fatalf("%s: got %s, %v, %v", file, s.Counts(), err, listErr)
			}
			for i, pattern := range list.Patterns() {
				if !regexp.MustCompile(pattern).MatchString("S " + names[i]) {
					r.Fatalf("%s: %s misses %q", file, pattern, names[i])
				}
			}
		}
	})
}

func FuzzReports(f *testing.F) {
	f.Add(sample(f, "ginkgo.json"))
	f.Add(sample(f, "ginkgo.xml"))
	f.Fuzz(func(t *testing.T, text string) {
		fromJSON, _ := Read(t.Context(), "a.json", strings.NewReader(text))
		fromXML, _ := Read(t.Context(), "a.xml", strings.NewReader(text))
		suites := distinct(slices.Concat(fromJSON, fromXML))
		s := Summarize(suites, unmasked)
		printed := fmt.Sprint(s, CheckRan(suites, FilterNames{}))
		if _, err := json.Marshal(s); err != nil || strings.ContainsAny(printed, "\x00\x1b") {
			t.Errorf("got %q, %v", printed, err)
		}
	})
}

func TestADryRunRunsNoTest(t *testing.T) {
	for name, change := range map[string]*strings.Replacer{
		"ginkgo.json": strings.NewReplacer(`"DryRun": false`, `"DryRun": true`),
		"ginkgo.xml":  strings.NewReplacer(`name="DryRun" value="false"`, `name="DryRun" value="true"`),
	} {
		suites := read(t, name, change.Replace(sample(t, name)))
		if err := CheckRan(suites, FilterNames{}); err == nil || !strings.Contains(err.Error(), "--dry-run") || Summarize(suites, unmasked).Passed > 0 {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOutcomesOfGinkgosSpecs(t *testing.T) {
	for spec, want := range map[string]Outcome{
		`"State": "passed", "NumAttempts": 2`:                                     Flaked, // Ginkgo 2.1 has no MaxFlakeAttempts.
		`"State": "passed", "NumAttempts": 3, "MaxMustPassRepeatedly": 3`:         Passed,
		`"State": "timedout", "Failure": {"Message": "A suite timeout occurred"}`: Interrupted,
		`"State": "timedout", "Failure": {"Message": "A node timeout occurred"}`:  Failed,
	} {
		if got := read(t, "a.json", `[{"SuitePath": "", "SpecReports": [{"LeafNodeType": "It", `+spec+`}]}]`)[0].Tests[0].Outcome; got != want {
			t.Errorf("%s: got outcome %d, want %d", spec, got, want)
		}
	}
	const junit = `<testsuite><testcase name="a"><failure type="timedout" message="A suite timeout occurred"/></testcase></testsuite>`
	if got := read(t, "a.xml", junit)[0].Tests[0].Outcome; got != Interrupted {
		t.Errorf("in JUnit, the suite's timeout gives outcome %d", got)
	}
}

func TestFailedTestsThatDidNotRunAgain(t *testing.T) {
	for _, first := range []string{"ginkgo.json", "ginkgo.xml"} {
		for _, second := range []string{"ginkgo.json", "ginkgo.xml"} {
			dir := t.TempDir()
			gone := FailedTest{Name: "was renamed"}
			err := WriteFailed(dir, read(t, first, sample(t, first)), gone)
			list, readErr := ReadFailed(dir)
			if got := list.NotRun(read(t, second, sample(t, second))); err != nil || readErr != nil || !slices.Equal(got, []FailedTest{gone}) {
				t.Errorf("%s, then %s: got %v, %v, %v", first, second, got, err, readErr)
			}
		}
	}
}
