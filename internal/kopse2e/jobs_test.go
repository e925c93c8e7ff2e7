package kopse2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/runfiles/buckettest"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

// addJob adds a build for each letter, a day apart: "g" is green, "r" red, "e" red without a log, "a" aborted, and "." running.
func addJob(objects map[string]string, dir, builds string) {
	for i, build := range builds {
		number := fmt.Sprint(8 + i) // The numbers do not sort as text.
		objects[dir+"/latest-build.txt"] = number
		run := dir + "/" + number
		if job, isPresubmit := strings.CutPrefix(dir, "pr-logs/directory/"); isPresubmit {
			link := run + ".txt"
			run = fmt.Sprintf("pr-logs/pull/kops/%d/%s/%s", i, job, number)
			objects[link] = "gs://bucket/" + run + "\n"
		}
		objects[run+"/started.json"] = "{}"
		result := map[rune]string{'g': "SUCCESS", 'r': "FAILURE", 'e': "error", 'a': "ABORTED"}[build]
		if result != "" {
			objects[run+"/finished.json"] = fmt.Sprintf(`{"timestamp": %d, "passed": %t, "result": %q}`, time.Date(2026, 8, 1+i, 12, 0, 0, 0, time.UTC).Unix(), build == 'g', result)
		}
		if build == 'r' || build == 'g' {
			objects[run+"/build-log.txt"] = fmt.Sprintf(notJoined, fmt.Sprintf("i-%017d", len(objects)))
			objects[run+"/artifacts/metadata.json"] = fmt.Sprintf(`{"kops-version": "1.36.%d"}`, i)
		}
	}
}

func TestFromAJobsNameToItsCause(t *testing.T) {
	objects := map[string]string{}
	for job, builds := range map[string]string{
		"logs/e2e-a": "rgrar.", "logs/e2e-1.36": "rr", "logs/e2e-green": "rg.", "logs/e2e-lost": "ge", "logs/e2e-new": ".", "logs/other": "gr",
		"logs/old": "g" + strings.Repeat("r", explainedBuilds+1), "pr-logs/directory/pull-a": "grr",
	} {
		addJob(objects, job, builds)
	}
	objects["logs/e2e-green/8/finished.json"] = "damaged, and older than a green build"
	objects["logs/other/8/finished.json"] = "damaged"
	endpoint := buckettest.Bucket{Objects: objects}.Serve(t)
	t.Setenv("STORAGE_EMULATOR_HOST", endpoint)

	expect(t, 0, "explain gs://bucket/logs/e2e-*", `^3 of 5 runs failed, with 2 causes`,
		`(?s)2 runs: Machine .*logs/e2e-1.36/9: red since 2026-08-01 12:00 UTC, for 2 runs, .*logs/e2e-a/12: red since 2026-08-03 12:00 UTC, for 2 runs, the last on 2026-08-05\n`,
		`1 run: Prow says that the run failed`, `Nothing shows a failure in 1 run:\n.*e2e-green/9\n`, `No run has ended in 1 job:\n.*e2e-new\n`)
	for _, job := range []string{"gs://bucket/logs/e2e-a/", endpoint + "/job-history/gs/bucket/logs/e2e-a?buildId=", endpoint + "/view/gs/bucket/logs/e2e-a"} {
		expect(t, 0, "explain -o json "+job, `"run": "gs://bucket/logs/e2e-a/12"`, `"lastGreen": "gs://bucket/logs/e2e-a/9"`)
	}
	expect(t, 0, "explain gs://bucket/logs/other", `other/9: red since before`)
	expect(t, 1, "diff gs://bucket/logs/old gs://bucket/logs/other", `it is a job, and not one of its builds`)
	expect(t, 0, "explain gs://bucket/logs/old", `red since before 2026-08-03 12:00 UTC, for at least 50 runs`)
	expect(t, 0, "explain "+endpoint+"/job-history/gs/bucket/pr-logs/directory/pull-a", `pull/kops/2/pull-a/10: red since 2026-08-02`)
	expect(t, 1, "explain gs://bucket/logs/none-*", `no job has such a name`)
	expect(t, 1, "explain gs://bucket/*/e2e-*", `only the job's name may be a pattern`)
	expect(t, 1, "explain "+endpoint+"/job-history/gs/bucket/logs/none", `there is no such job`)

	expect(t, 0, "diff gs://bucket/logs/e2e-a/10", `GREEN is gs://bucket/logs/e2e-a/9\n`, `kops version: 1.36.1 -> 1.36.2`)
	expect(t, 0, "diff gs://bucket/logs/e2e-a", `GREEN is \S+/9\nRED is +\S+/12\n`)
	expect(t, 0, "diff "+endpoint+"/view/gs/bucket/pr-logs/pull/kops/2/pull-a/10", `GREEN is gs://bucket/pr-logs/pull/kops/0/pull-a/8\n`)
	// TestGrid links to a presubmit's build in the job's folder, which holds only the build's URL.
	linked := endpoint + "/view/gs/bucket/pr-logs/directory/pull-a/"
	expect(t, 0, "explain "+linked+"10", `Machine i-`)
	expect(t, 0, "diff "+linked+"10", `GREEN is gs://bucket/pr-logs/pull/kops/0/pull-a/8\n`, `kops version: 1.36.0 -> 1.36.2`)
	expect(t, 1, "explain "+linked+"11", `check the job's name and the build's number`)
	expect(t, 1, "diff gs://bucket/logs/e2e-a/8", `has no green run`)
	expect(t, 1, "diff gs://bucket/logs/e2e-green", `its latest run is green`)

	t.Chdir(t.TempDir())
	for name, content := range objects {
		if err := safefile.Write(name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	expect(t, 0, "explain logs/e2e-a", `logs/e2e-a/12: red since 2026-08-03`)
	expect(t, 0, "diff logs/e2e-a/12/artifacts", `GREEN is \S+/e2e-a/9\n`)
	expect(t, 1, "diff logs", `give the green run before it`)
}

// BenchmarkScaleOfJobs has 60 builds for each job, and 50 ms of delay on each request. Of five jobs, one has been red for
// three runs and one for all.
func BenchmarkScaleOfJobs(b *testing.B) {
	for _, jobs := range []int{5, 800} {
		b.Run(fmt.Sprint(jobs), func(b *testing.B) {
			objects, green := map[string]string{}, strings.Repeat("g", 56)
			for i := range jobs {
				addJob(objects, fmt.Sprint("logs/e2e-", i), []string{green + "rrr.", strings.Repeat("r", 60), green + "gggg", green + "ggg.", green + "rrgg"}[i%5])
			}
			var requests atomic.Int64
			bucket := buckettest.Bucket{Objects: objects, PageSize: 1000, Status: func(*http.Request) int {
				requests.Add(1)
				time.Sleep(50 * time.Millisecond)
				return 0
			}}
			b.Setenv("STORAGE_EMULATOR_HOST", bucket.Serve(b))
			for b.Loop() {
				var out strings.Builder
				code := Main([]string{"explain", "gs://bucket/logs/e2e-*"}, nil, &out, io.Discard)
				if code != 0 || !strings.HasPrefix(out.String(), fmt.Sprintf("%d of %d runs failed, with 1 cause", 2*jobs/5, jobs)) {
					b.Fatal(&out)
				}
			}
			b.ReportMetric(float64(requests.Load())/float64(b.N), "requests")
		})
	}
}
