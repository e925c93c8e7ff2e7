package kopse2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/compare"
	"github.com/kubetest2kops/kubetest2-kops/internal/runfiles/buckettest"
	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

const notJoined = "Error: machine %q has not yet joined cluster\nError: exit status 1\n"

// serveJobs puts a bucket on loopback in the place of Cloud Storage. Build 1 passed, and builds 2 and 3 failed alike.
func serveJobs(t *testing.T, b buckettest.Bucket) (endpoint string) {
	b.Objects = map[string]string{
		"logs/j/1/build-log.txt":           "All is well.\n",
		"logs/j/1/artifacts/metadata.json": `{"kops-version": "1.36.1"}`,
		"logs/j/1/artifacts/junit_01.xml":  `<testsuite><testcase name="a"/></testsuite>`,
		"logs/j/2/build-log.txt":           fmt.Sprintf(notJoined, "i-0123456789abcdef0"),
		"logs/j/3/build-log.txt":           fmt.Sprintf(notJoined, "i-0fedcba9876543210"),
		"logs/j/4/artifacts/metadata.json": `{"kops-version": "1.36.2", "deployer-version": "x"}`,
		"logs/j/4/artifacts/junit_01.xml":  `<testsuite><testcase name="a"><failure>broke</failure></testcase></testsuite>`,
		"saved.log":                        fmt.Sprintf(notJoined, "i-0123456789abcdef0"),
	}
	endpoint = b.Serve(t)
	t.Setenv("STORAGE_EMULATOR_HOST", endpoint)
	return endpoint
}

// expect runs a command line, and matches its standard output followed by its standard error.
func expect(t *testing.T, code int, line string, patterns ...string) (stdout string) {
	t.Helper()
	var out, errs strings.Builder
	got := Main(strings.Fields(line), strings.NewReader(""), &out, &errs)
	for _, pattern := range append(patterns, "") {
		if got != code || !regexp.MustCompile(pattern).MatchString(out.String()+errs.String()) {
			t.Fatalf("%s: want exit code %d and %q, got %d and\n%s%s", line, code, pattern, got, &out, &errs)
		}
	}
	return out.String()
}

func TestRemoteRuns(t *testing.T) {
	for _, unlistable := range []bool{false, true} {
		endpoint := serveJobs(t, buckettest.Bucket{Unlistable: unlistable})
		for _, run := range []string{
			endpoint + "/view/gs/bucket/logs/j/2", "gs://bucket/logs/j/2", "gs://bucket/logs/j/2/artifacts/", "gs://bucket/logs/j/2/build-log.txt",
			"gs://bucket/saved.log", endpoint + "/bucket/saved.log",
		} {
			expect(t, 0, "explain "+run, `^Cause: .*i-0123456789abcdef0`)
		}
		expect(t, 1, "explain gs://bucket/logs/j/9", `Error: gs://bucket/logs/j/9: .*; check`)
		expect(t, 0, "diff gs://bucket/logs/j/1 gs://bucket/logs/j/4",
			`kops version: 1.36.1 -> 1.36.2\n +https://github.com/kubernetes/kops/compare/v1.36.1...v1.36.2`, `a \(passed in GREEN\)\n +broke`, `(?s)Not compared:.*cluster spec`)
	}
}

func TestSeveralRuns(t *testing.T) {
	serveJobs(t, buckettest.Bucket{})
	const runs = "gs://bucket/logs/j/1 gs://bucket/logs/j/2 no-such-folder gs://bucket/logs/j/3 gs://bucket/logs/j/3"
	expect(t, 1, "explain "+runs, `^2 of 4 runs failed, with 1 cause`, `(?s)2 runs: .*j/2\n.*j/3\n\nNothing .*j/1\n\nCould not read 1 run:\n  no-such-folder: no such file`)
	var report compare.Triage
	if err := json.Unmarshal([]byte(expect(t, 1, "explain -o json "+runs)), &report); err != nil || len(report.Groups) != 1 || len(report.Groups[0].Runs) != 2 {
		t.Errorf("got %+v, %v", report, err)
	}
	expect(t, 0, "explain gs://bucket/logs/j/1 gs://bucket/logs/j/2")
	expect(t, 0, "explain -o json gs://bucket/logs/j/2", `^\{\n  "findings": \[`)
}

func TestBadInputIsNamed(t *testing.T) {
	serveJobs(t, buckettest.Bucket{})
	empty := t.TempDir()
	expect(t, 1, "explain", `needs a run`)
	expect(t, 1, "explain s3://bucket/log", `s3://bucket/log: give a path`)
	expect(t, 1, "diff "+empty, `give the green run before it`)
	expect(t, 1, "diff - gs://bucket/saved.log", `GREEN, standard input: it is not a folder`, `RED, gs://bucket/saved.log: it is not a folder`)
	expect(t, 1, "diff "+empty+" "+empty, `no part could be compared`)
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestAFailedWriteFails(t *testing.T) {
	serveJobs(t, buckettest.Bucket{})
	for _, line := range []string{"--help", "--version", "completion bash", "explain gs://bucket/logs/j/2", "diff gs://bucket/logs/j/1 gs://bucket/logs/j/4"} {
		for _, output := range []string{"text", "json"} {
			var errs strings.Builder
			code := Main(strings.Fields(line+" --output="+output), nil, fullDisk{}, &errs)
			if code != 1 || strings.Count(errs.String(), "no space left") != 1 {
				t.Errorf("%s in %s: got %d and %q", line, output, code, &errs)
			}
		}
	}
}

func TestABlockedReadEndsWithTheContext(t *testing.T) {
	stalled := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer stalled.Close()
	t.Setenv("STORAGE_EMULATOR_HOST", stalled.URL)
	fifo := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	stdin, keyboard := io.Pipe()
	defer keyboard.Close()
	for _, line := range []string{"explain -", "explain " + fifo, "explain " + stalled.URL + " " + fifo, "diff gs://bucket/1 gs://bucket/2"} {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
		root := Command()
		root.SetArgs(strings.Fields(line))
		root.SetIn(stdin)
		if err := root.ExecuteContext(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: got %v", line, err)
		}
		cancel()
	}
	// This releases the readers that were left behind.
	if writer, err := os.OpenFile(fifo, os.O_RDWR, 0); err == nil {
		writer.Close()
	}
}

func TestCutListsSaySo(t *testing.T) {
	var out strings.Builder
	printDiagnosis(&out, diagnose.Diagnosis{Findings: make([]diagnose.Finding, 2), MoreFindings: true, Cleared: make([]diagnose.Finding, mostCleared+3)})
	long := strings.Repeat("x", 500)
	printDiff(&out, compare.Result{
		AddonImages: make([]compare.Change, mostChanges+7), ClusterSpec: []compare.Change{{Path: "p", Green: long + "old" + long, Red: long + "new\n"}},
	})
	warn(&out, "run: ", []string{"cut\x1b short"})
	for _, pattern := range []string{`more findings than these 2`, `and 3 more`, `and 7 more`, `p: \.\.\.x+oldx+\.\.\. -> \.\.\.x+new\\n\n`, `Warning: run: cut\\u001b short`} {
		if !regexp.MustCompile(pattern).MatchString(out.String()) {
			t.Errorf("no %s in\n%s", pattern, &out)
		}
	}
}

func FuzzForeignOutput(f *testing.F) {
	for _, text := range []string{"\x1b]0;title\a\r\u009b2J\x7f\u202e\x9b", "-----BEGIN RSA PRIVATE KEY-----", `password="a\`, "token: abc"} {
		f.Add(text)
	}
	controls := regexp.MustCompile(`[\x00-\x08\x0b-\x1f\x7f-\x9f\x{202e}]`)
	f.Fuzz(func(t *testing.T, text string) {
		result := compare.Result{NewFailures: []compare.NewFailure{{Name: "password=hunter2-hunter2 x", Reason: text}}, Unchanged: []compare.Part{"the-end"}}
		for _, output := range []format{"text", "json"} {
			var out strings.Builder
			err := output.printForeign(&out, result, func(w io.Writer) { printDiff(w, result) })
			got := out.String()
			if err != nil || controls.MatchString(got) || strings.Contains(got, "password=hunter2-hunter2 x") || !strings.Contains(got, "the-end") || output == "json" && !json.Valid([]byte(got)) {
				t.Errorf("got %q, %v", got, err)
			}
		}
	})
}
