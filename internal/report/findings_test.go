package report

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

const secret = "s3cr3t-v4lue-of-the-job"

// pageOf returns the page for a diagnosis of the artifacts in dir, after it writes files there.
func pageOf(t *testing.T, dir string, files map[string]string, d diagnose.Diagnosis) string {
	t.Helper()
	for name, text := range files {
		if err := safefile.Write(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	r := Open(dir, environ.Env{"API_TOKEN=" + secret}, record.Key{}, true)
	r.keep(d)
	if err := r.writePage(nil, nil); err != nil {
		t.Fatal(err)
	}
	return content(dir, pageFile)
}

func foundAt(sources ...diagnose.Source) diagnose.Diagnosis {
	f := diagnose.Finding{Summary: "It broke.", Sources: sources}
	for i := range sources {
		f.Evidence = append(f.Evidence, fmt.Sprint("evidence ", i))
	}
	return diagnose.Diagnosis{Findings: []diagnose.Finding{f}}
}

func numbered(lines int) string {
	var text strings.Builder
	for i := range lines {
		fmt.Fprintf(&text, "row-%d.\n", i+1)
	}
	return text.String()
}

func expectPage(t *testing.T, page, want, unwanted string) {
	t.Helper()
	_, body, _ := strings.Cut(page, "<body>")
	if !regexp.MustCompile("(?s)" + want).MatchString(body) {
		t.Errorf("the page does not match %s:\n%.3000s", want, body)
	}
	if found := regexp.MustCompile(unwanted).FindString(body); found != "" {
		t.Errorf("the page has %q", found)
	}
}

func TestEvidenceLinksToItsFileAndShowsItsNeighbours(t *testing.T) {
	d := foundAt(diagnose.Source{File: "a b/whole.log"}, diagnose.Source{File: "i-1/kubelet.log", Line: 10}, diagnose.Source{File: "i-1/kubelet.log", Line: 20})
	d.Findings[0].Evidence = append(d.Findings[0].Evidence, "without a source")
	d.Findings[0].Effects = []diagnose.Effect{
		{Summary: "The kubelet exits.", Source: diagnose.Source{File: "i-1/kubelet.log", Line: 1}}, {Summary: "It has not joined " + secret},
	}
	// A CR does not end a line, and the last line has no LF.
	log := strings.TrimSpace(strings.Replace(numbered(20), "row-2.", "row\r-2.", 1))
	page := pageOf(t, t.TempDir(), map[string]string{"a b/whole.log": "row-0.", "i-1/kubelet.log": log}, d)
	expectPage(t, page, `href="./a%20b/whole.log">a b/whole.log<.*href="./i-1/kubelet.log">i-1/kubelet.log:10<.*`+
		`<details open>.*row-7\..*<mark>[^\n]*row-10\.</mark>.*row-13\..*<details>.*<mark>[^\n]*row-20\.</mark>.*without a source.*`+
		`The kubelet exits.*kubelet.log:1<.*<details>.*row-4\..*It has not joined \[redacted\]`, `row-(0|5|6|14|16)\.`)
}

func TestAnExcerptIsMaskedEscapedAndCut(t *testing.T) {
	key := "-----BEGIN RSA PRIVATE KEY-----\n" + strings.Repeat(strings.Repeat("QUJD", 16)+"\n", 20) + "-----END RSA PRIVATE KEY-----\n"
	log := key + "\x1b[31m" + secret[:4] + "\x1b[0m" + secret[4:] + markup + "\n" +
		strings.Repeat("x", maxShown-10) + secret + strings.Repeat("y", 3*maxRead) + "\nafter\xff\n"
	page := pageOf(t, t.TempDir(), map[string]string{"a.log": log}, foundAt(diagnose.Source{File: "a.log", Line: 23}))
	expectPage(t, page, `<mark>[^\n]*\[redacted\]&lt;<wbr>img.*x\[redacted\]…\n[^\n]*25[^\n]*after\n`, `QUJD|s3cr|v4lue|<img|\[31m|yy`)
}

func TestASourceStaysInsideTheArtifacts(t *testing.T) {
	dir := t.TempDir()
	outside := filepath.Join(t.TempDir(), "outside.log")
	relative, _ := filepath.Rel(dir, outside)
	if err := os.Symlink(outside, filepath.Join(dir, ".link")); err != nil {
		t.Fatal(err)
	}
	var sources []diagnose.Source
	for _, name := range []string{outside, relative, ".link", "missing.log", ".", ""} {
		sources = append(sources, diagnose.Source{File: name, Line: 1})
	}
	page := pageOf(t, dir, map[string]string{relative: "private\n", "short.log": "private\n"}, foundAt(append(sources, diagnose.Source{File: "short.log", Line: 2})...))
	expectPage(t, page, `evidence 5.*short.log:2`, `private|outside|\.link|missing|:1<`)
}

func TestThePageIsBoundedAndSaysWhatWasCut(t *testing.T) {
	var sources []diagnose.Source
	for i := range 2 * maxExcerpts {
		sources = append(sources, diagnose.Source{File: "a.log", Line: i + 1})
	}
	d := foundAt(sources...)
	d.Findings[0].Subjects = []string{"i-1", "i-2"}
	files := map[string]string{"a.log": numbered(100)}
	expectPage(t, pageOf(t, t.TempDir(), files, d), `i-1\ni-2\n`, `[Mm]ore`)

	d.MoreFindings, d.Findings[0].MoreSubjects = true, true
	page := pageOf(t, t.TempDir(), files, d)
	expectPage(t, page, `a.log:60<.*More than 2 subjects.*more findings`, `row-60\.`)
	if got := strings.Count(page, "<mark>"); got != maxExcerpts {
		t.Errorf("the page has %d excerpts", got)
	}
}

func TestThePageLeadsWithTheCauseInTheMetadata(t *testing.T) {
	dir := t.TempDir()
	invokeTester(t, dir, "earlier")
	invokeTester(t, dir, "later")
	expectPage(t, content(dir, pageFile), `<h3>[^\n]*later.</h3>.*<h3>[^\n]*earlier.</h3>`, `earlier.</h3>\n[^\n]*call 2`)
}
