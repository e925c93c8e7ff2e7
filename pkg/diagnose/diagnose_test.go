package diagnose

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode"

	"github.com/google/go-cmp/cmp"
	xunicode "golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/peakmem"
)

type tester interface {
	Fatal(...any)
	Context() context.Context
}

func diagnoseText(t tester, text string) Diagnosis {
	d, err := Log(t.Context(), strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func summaries(findings []Finding) (all []string) {
	for _, f := range findings {
		all = append(all, f.Rule+": "+f.Summary)
	}
	return all
}

// logFormats are the formats in which users may supply a log.
var logFormats = map[string]func(string) string{
	"CRLF":                   func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
	"CR":                     func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
	"colour":                 func(s string) string { return regexp.MustCompile(`\pL{3}`).ReplaceAllString(s, "\x1b[1;31m$0\x1b[0m") },
	"pasted from a web page": strings.NewReplacer(" ", "\u00a0").Replace,
	"pasted from a document": strings.NewReplacer("'", "’", ` "`, " “", `"`, "”", " - ", " – ", "--", "—").Replace,
	"stamps": func(s string) string {
		return regexp.MustCompile(`(?m)^`).ReplaceAllString(s, "2026-08-01T12:00:00.123Z ")
	},
	"quoted in a mail": func(s string) string { return regexp.MustCompile(`(?m)^`).ReplaceAllString(s, "> ") },
	"UTF-16": func(s string) string {
		encoded, _ := xunicode.UTF16(xunicode.LittleEndian, xunicode.UseBOM).NewEncoder().String(s)
		return encoded
	},
	"gzip": func(s string) string {
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		_, _ = io.WriteString(w, s)
		w.Close()
		return out.String()
	},
	"JSON": func(s string) string {
		quoted, _ := json.Marshal("\n" + s + "\n")
		return `{"log": ` + string(quoted) + "}"
	},
}

func TestLogFormatChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var log string
		for _, id := range rapid.SliceOfN(rapid.SampledFrom(slices.Sorted(maps.Keys(samples))), 1, 5).Draw(t, "rules") {
			log += "some chatter\n" + samples[id][0] + "\n"
		}
		want := summaries(diagnoseText(t, log).Findings)
		for name, format := range logFormats {
			if diff := cmp.Diff(want, summaries(diagnoseText(t, format(log)).Findings)); diff != "" {
				t.Fatalf("%s: %s", name, diff)
			}
		}
	})
}

func TestAWholeLog(t *testing.T) {
	log, err := os.ReadFile("testdata/made-up-job.log")
	if err != nil {
		t.Fatal(err)
	}
	for name, format := range logFormats {
		d := diagnoseText(t, format(string(log)))
		if got := summaries(d.Findings); len(got) != 1 || !strings.Contains(got[0], "kubelet at 192.0.2.7") || len(d.Cleared) != 2 || d.Cleared[0].Seconds != 120 {
			t.Errorf("%s: got %+v", name, d)
		}
	}
}

func TestPublicLogs(t *testing.T) {
	for name, want := range map[string]struct {
		blame    Blame
		summary  string
		subjects int
		cleared  string
	}{
		"kops-tester-failure.log":         {Harness, `could not resolve the release for kubectl`, 0, "dns-placeholder 310"},
		"karpenter-kubelet-tls.log":       {Cluster, `^The kubelet at 10.0.143.203 had no serving certificate`, 1, ""},
		"upgrade-webhook-unreachable.log": {Cluster, `^32 resources failed for one reason.* istio-galley.* mixer.validation.istio.io and pilot.validation.istio.io`, 32, ""},
	} {
		log, err := os.ReadFile(filepath.Join("..", "..", "..", "shared", "logs", name))
		if errors.Is(err, fs.ErrNotExist) {
			t.Skip("the public logs are not beside this checkout")
		}
		d, cleared := diagnoseText(t, string(log)), ""
		if len(d.Cleared) > 0 {
			cleared = fmt.Sprint(d.Cleared[0].Rule, " ", d.Cleared[0].Seconds)
		}
		if len(d.Findings) != 1 || d.Findings[0].Blame != want.blame || len(d.Findings[0].Subjects) != want.subjects ||
			!regexp.MustCompile(want.summary).MatchString(d.Findings[0].Summary) || cleared != want.cleared {
			t.Errorf("%s: got %+v", name, d)
		}
		for format, apply := range logFormats {
			if diff := cmp.Diff(summaries(d.Findings), summaries(diagnoseText(t, apply(string(log))).Findings)); diff != "" {
				t.Errorf("%s with %s: %s", name, format, diff)
			}
		}
	}
}

func TestAnEndlessLineLosesNoStatement(t *testing.T) {
	var log strings.Builder
	for i := range 1500 {
		fmt.Fprintf(&log, `W0801 12:00:00.000000 1 v.go:1] %s machine "i-%d" has not yet joined cluster `, strings.Repeat("x", 1000), i)
	}
	if got := diagnoseText(t, log.String()).Findings; len(got) != 1 || len(got[0].Subjects) != 1500 {
		t.Errorf("got %q", summaries(got))
	}
}

func TestCutListsSaySo(t *testing.T) {
	var machines, errs strings.Builder
	for i := range maxItems + 1 {
		fmt.Fprintf(&machines, "machine \"i-%d\" has not yet joined cluster\n", i)
		fmt.Fprintf(&errs, "E0801 12:00:00.000000 1 a.go:1] noise %s\n", strings.Repeat("x", i%300))
	}
	if f := diagnoseText(t, machines.String()).Findings[0]; !f.MoreSubjects || len(f.Subjects) != maxItems || !strings.Contains(f.String(), "Only the first 2000") {
		t.Errorf("got %s", f)
	}
	// Errors of no weight make room for the cause, and their loss is not worth a word.
	if d := diagnoseText(t, errs.String()+"Error: unknown flag: --a"); d.MoreFindings || d.Findings[0].Rule != "bad-flag" {
		t.Errorf("got %+v", d)
	}
	if d := diagnoseText(t, strings.NewReplacer("E0801", "F0801", "noise ", "unknown flag: --x").Replace(errs.String())); !d.MoreFindings || len(d.Findings) != maxGroups {
		t.Errorf("got %d findings", len(d.Findings))
	}
}

func FuzzLog(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample[0])
	}
	for _, c := range judged {
		f.Add(c.log)
	}
	f.Fuzz(func(t *testing.T, log string) {
		d, _ := Log(t.Context(), strings.NewReader(log))
		expectPrintable(t, d)
	})
}

func FuzzJUnit(f *testing.F) {
	f.Add(`<testsuite><testcase name="a"><failure>` + samples["quota"][0] + `</failure></testcase></testsuite>`)
	f.Fuzz(func(t *testing.T, junit string) {
		name := []string{"junit_01.xml", "junit_runner.xml"}[len(junit)%2]
		d, _ := diagnoseJob(t, fstest.MapFS{"artifacts/" + name: {Data: []byte(junit)}})
		expectPrintable(t, d)
	})
}

func expectPrintable(t *testing.T, d Diagnosis) {
	for _, finding := range d.Findings {
		if text := strings.ReplaceAll(finding.String(), "\n  ", ""); len(finding.Sources) != len(finding.Evidence) || strings.ContainsFunc(text, unicode.IsControl) {
			t.Errorf("got %q", text)
		}
	}
}

// BenchmarkLargeLog reads 1 GB in which no two lines are alike, and one in 100 is a failure.
func BenchmarkLargeLog(b *testing.B) {
	for b.Loop() {
		r, w := io.Pipe()
		go func() {
			var chunk []byte
			for i, total := 0, 0; total < 1<<30; i++ {
				text := "Waiting up to 5m0s for pod to be running and ready in namespace services, found phase Pending"
				if i%100 == 0 {
					text = judged[i/100%len(judged)].log
				}
				if chunk = fmt.Appendf(chunk, "I0801 12:00:00.%06d %d framework.go:12] %s\n", i%1e6, i, text); len(chunk) > 1<<16 {
					n, _ := w.Write(chunk)
					chunk, total = chunk[:0], total+n
				}
			}
			w.Close()
		}()
		if d, err := Log(b.Context(), r); err != nil || len(d.Findings) == 0 {
			b.Fatal(d, err)
		}
	}
	if peak, ok := peakmem.MB(os.Getpid()); ok {
		b.ReportMetric(peak, "peak-MB")
	}
}
