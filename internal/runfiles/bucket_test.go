package runfiles

import (
	"errors"
	"io/fs"
	"net/http"
	"testing"
	"testing/fstest"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/fetch"
	"github.com/kubetest2kops/kubetest2-kops/internal/runfiles/buckettest"
)

var objects = map[string]string{
	"job/1/build-log.txt": "the log", "job/1/artifacts/a+b %#?.json": "{}", "job/1/artifacts/b": "", "job/1/artifacts/c": "c",
	"job/1/artifacts/node/kubelet.log": "k", "job/1/artifacts/z": "z", "job/1/empty/": "", "job/10/other": "",
}

func open(t *testing.T, b buckettest.Bucket) bucketFS {
	b.Objects = objects
	client := fetch.New()
	client.FirstPause = time.Microsecond
	return openBucket(t.Context(), client, b.Serve(t), buckettest.Name, "job/1")
}

func TestIsAFileSystem(t *testing.T) {
	job := open(t, buckettest.Bucket{})
	if err := fstest.TestFS(job, "build-log.txt", "artifacts/a+b %#?.json", "artifacts/node/kubelet.log", "artifacts/z", "empty"); err != nil {
		t.Error(err)
	}
	if data, err := fs.ReadFile(job, "build-log.txt"); string(data) != "the log" {
		t.Errorf("the gzip-encoded log is %q, %v", data, err)
	}
}

func TestOnlyA404IsAbsence(t *testing.T) {
	for want, b := range map[error]buckettest.Bucket{
		fs.ErrNotExist:   {},
		fs.ErrPermission: {Unlistable: true},
		nil:              {Status: func(*http.Request) int { return 503 }},
	} {
		job := open(t, b)
		_, openErr := job.Open("artifacts/none")
		_, statErr := job.Stat("artifacts/none")
		_, listErr := job.ReadDir("artifacts/none")
		for _, err := range []error{openErr, statErr, listErr} {
			if err == nil || want != nil && !errors.Is(err, want) || errors.Is(err, fs.ErrNotExist) != errors.Is(want, fs.ErrNotExist) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	}
}

func TestStatNeedsNoListing(t *testing.T) {
	if info, err := open(t, buckettest.Bucket{Unlistable: true}).Stat("build-log.txt"); err != nil || info.Size() != 7 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestAFailedPageFailsTheListing(t *testing.T) {
	job := open(t, buckettest.Bucket{Status: func(r *http.Request) int {
		if r.FormValue("pageToken") != "" {
			return 500
		}
		return 0
	}})
	if entries, err := job.ReadDir("artifacts"); err == nil {
		t.Errorf("got %v", entries)
	}
}
