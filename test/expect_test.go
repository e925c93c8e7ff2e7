package test

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

func (w *world) matches(what, text string, patterns ...string) {
	w.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			w.Errorf("%s does not match %q:\n%.1500s", what, pattern, text[max(0, len(text)-1500):])
		}
	}
}

func (w *world) artifactPath(name string) string { return filepath.Join(w.work, "_artifacts", name) }

// artifact returns the concatenated content of the files that match a pattern. At least one must match.
func (w *world) artifact(pattern string) string {
	w.Helper()
	paths, _ := filepath.Glob(w.artifactPath(pattern))
	if len(paths) == 0 {
		w.Fatalf("there is no artifact %s", pattern)
	}
	var all []byte
	for _, path := range paths {
		data, err := os.ReadFile(path)
		w.check(err)
		all = append(all, data...)
	}
	return string(all)
}

func (w *world) metadata() map[string]string {
	w.Helper()
	var facts map[string]string
	w.check(safefile.ReadJSON(w.artifactPath("metadata.json"), &facts))
	return facts
}

func (w *world) expectMetadata(key, want string) {
	w.Helper()
	if got := w.metadata()[key]; got != want {
		w.Errorf("metadata.json has %s = %q, want %q", key, got, want)
	}
}

// span returns the last span with this title.
func (w *world) span(title string) step.Span {
	w.Helper()
	file, err := step.ReadFile(w.artifactPath(""))
	w.check(err)
	for _, span := range slices.Backward(file.Spans) {
		if span.Title() == title {
			return span
		}
	}
	w.Fatalf("there is no step %q", title)
	return step.Span{}
}

// expectCases checks junit_runner.xml against a list such as "Up !Test Down",
// in which ! marks a failure. It returns the text of the first failure.
func (w *world) expectCases(want string) (failure string) {
	w.Helper()
	var suite struct {
		Cases []struct {
			Name    string `xml:"name,attr"`
			Failure string `xml:"failure"`
		} `xml:"testcase"`
	}
	w.check(xml.Unmarshal([]byte(w.artifact("junit_runner.xml")), &suite))
	var got []string
	for _, c := range slices.Backward(suite.Cases) {
		if c.Failure != "" {
			c.Name, failure = "!"+c.Name, c.Failure
		}
		got = slices.Insert(got, 0, c.Name)
	}
	if strings.Join(got, " ") != want {
		w.Errorf("the JUnit cases are %q, want %q", got, want)
	}
	return failure
}

// expectCause checks that the top finding comes from rule, and that it appears first in JUnit and last in the output.
func (p *process) expectCause(cases, rule string, patterns ...string) *process {
	w := p.w
	w.Helper()
	p.fails()
	w.expectMetadata("failure-rule", rule)
	failure, summary := w.expectCases(cases), w.metadata()["failure-summary"]
	if !strings.HasPrefix(failure, summary) {
		w.Errorf("the JUnit failure does not start with %q:\n%s", summary, failure)
	}
	w.matches("the JUnit failure", failure, patterns...)
	w.expectTypedCause(rule)
	if top := p.findings(); len(top) == 0 || top[0].Rule != rule || top[0].Summary != summary {
		w.Errorf("the artifacts give %q, and the output gives %+v", summary, top)
	}
	return p.says(`\nCause: ` + regexp.QuoteMeta(summary) + `\n(  .*\n)*$`)
}

// findings diagnoses the output, as explain would a build log.
func (p *process) findings() []diagnose.Finding {
	return must(diagnose.Log(p.w.ctx, strings.NewReader(p.output())))(p.w).Findings
}

// textOnlyRules have no typed cause. They match messages from other programs or the system, or need no message.
var textOnlyRules = []string{
	"unknown", "killed", "disk", "credentials", "quota", "capacity", "iam-propagation", "throttling", "state-store-unreadable", "permission-denied",
	"bad-flag", "invalid-spec", "store-missing", "node-asset", "unsupported-image", "bootstrap-refused", "component-config", "component-failed", "image-pull", "etcd-volume",
	"cluster-trouble", "machine-reclaimed",
}

// expectTypedCause checks that the diagnosis still finds rule after every error message is replaced.
func (w *world) expectTypedCause(rule string) {
	w.Helper()
	if slices.Contains(textOnlyRules, rule) {
		return
	}
	file, err := step.ReadFile(w.artifactPath(""))
	w.check(err)
	for i := range file.Spans {
		file.Spans[i].Detail = "it did not work"
	}
	dir := w.TempDir()
	w.check(safefile.WriteJSON(filepath.Join(dir, step.FileName), file, 0o644))
	findings := must(diagnose.Artifacts(w.ctx, dir))(w).Findings
	if !slices.ContainsFunc(findings, func(f diagnose.Finding) bool { return f.Rule == rule }) {
		w.Errorf("with its messages reworded, the run has no finding of %s, but %+v", rule, findings)
	}
}

// expectPassed checks a run that should leave no finding and no resource.
func (p *process) expectPassed(cases string) *process {
	p.w.Helper()
	p.passes().w.expectCases(cases)
	p.w.expectMetadata("failure-rule", "")
	if findings := p.findings(); len(findings) > 0 {
		p.w.Errorf("the output of a run that passed gives %+v", findings)
	}
	p.w.expectClean()
	return p
}

// expectClean checks that the account matches its baseline, using the sandbox's own inventory.
func (w *world) expectClean() {
	w.Helper()
	left, lost, err := w.Changes(w.ctx)
	w.check(err)
	if len(left) > 0 {
		w.Errorf("left in the account: %v", left)
	}
	if len(lost) > 0 {
		w.Errorf("deleted, and foreign: %v", lost)
	}
}

// count returns how many resources of a kind are new in the account.
func (w *world) count(kind string) (n int) {
	w.Helper()
	left, _, err := w.Changes(w.ctx)
	w.check(err)
	for _, r := range left {
		if r.Kind == kind {
			n++
		}
	}
	return n
}

func (w *world) expectCount(kind string, want int) {
	w.Helper()
	if got := w.count(kind); got != want {
		w.Errorf("there are %d of %s, want %d", got, kind, want)
	}
}

// expectNoProcess checks that no process of the sandbox has pattern in its command line.
func (w *world) expectNoProcess(pattern string) {
	w.Helper()
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		line, _ := os.ReadFile(file)
		if text := strings.ReplaceAll(string(line), "\x00", " "); regexp.MustCompile(pattern).MatchString(text) {
			w.Errorf("still running: %s", text)
		}
	}
}

// write puts a file, which may be a script, in the working directory and returns its path.
func (w *world) write(name, format string, args ...any) string {
	w.Helper()
	path := filepath.Join(w.work, name)
	w.check(safefile.Write(path, fmt.Appendf(nil, format, args...), 0o755))
	return path
}
