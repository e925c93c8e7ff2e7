package runfiles

import (
	"bytes"
	"compress/gzip"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
)

func TestLocate(t *testing.T) {
	job, unsure := location{bucket: "b", path: "logs/j/1", isJob: true}, location{bucket: "b", path: "logs/j/1"}
	for address, want := range map[string]location{
		"https://prow.example/view/gs/b/logs/j/1":                          job,
		"https://prow.example/view/gcs/b/logs/j/1/?x=1#1:build-log.txt%3A": job,
		"https://gcsweb.example/gcs/b/logs/j/1/artifacts/":                 job,
		"https://gcsweb.example/gcs/b/logs/j/1/build-log.txt":              {bucket: "b", path: "logs/j/1", isJob: true, servesLog: true},
		"gs://b/logs/j/1/": job,
		"gs://b/logs/j/1":  unsure,
		"https://storage.googleapis.com/b/logs/j/1/build-log.txt":                    job,
		"https://storage.googleapis.com/b/logs/j/1/artifacts/report.html":            job,
		"https://b.storage.googleapis.com/logs/j/1":                                  unsure,
		"https://storage.googleapis.com/b/logs/j/1/build-log.txt?X-Goog-Signature=0": {},
		"https://storage.googleapis.com/storage/v1/b/b/o/log?alt=media":              {},
		"https://gcsweb.example/gcs/b/logs/j/1/artifacts/kops.log":                   {},
		"https://ci.example/job/1/build-log.txt":                                     {},
		"gs://b/../c":                                                                {},
		"gs://":                                                                      {},
	} {
		if got, ok := locate(address); ok != (want != location{}) || ok && got != want {
			t.Errorf("%s: got %+v, %t", address, got, ok)
		}
	}
}

func FuzzLocate(f *testing.F) {
	f.Add("https://prow.example/view/gs/b/logs/j/1/artifacts/")
	f.Add("gs://b//x%2f..")
	f.Fuzz(func(t *testing.T, address string) {
		if at, ok := locate(address); ok && (at.bucket == "" || at.path != "" && !fs.ValidPath(at.path)) {
			t.Errorf("got %+v", at)
		}
	})
}

func TestLocalFolders(t *testing.T) {
	job := t.TempDir()
	artifacts := filepath.Join(job, "artifacts")
	for _, err := range []error{
		os.Mkdir(artifacts, 0o755),
		os.WriteFile(filepath.Join(job, "finished.json"), []byte(`{"metadata": {"job-version": "v1.34.3", "n": 1}}`), 0o644),
		syscall.Mkfifo(filepath.Join(artifacts, "metadata.json"), 0o644),
		os.WriteFile(filepath.Join(artifacts, "report.html"), nil, 0o644),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{job, artifacts, "file://" + artifacts + "/", artifacts + "/report.html", job + "/finished.json"} {
		run, err := Opener{}.Open(t.Context(), name)
		if err != nil {
			t.Fatal(err)
		}
		if metadata, err := run.Metadata(); len(metadata) != 1 || metadata["job-version"] != "v1.34.3" {
			t.Errorf("%s: got %v, %v", name, metadata, err)
		}
	}
}

func TestParseUnpacksAndLimits(t *testing.T) {
	packed := func(text string) *fstest.MapFile {
		var data bytes.Buffer
		w := gzip.NewWriter(&data)
		_, _ = w.Write([]byte(text))
		_ = w.Close()
		return &fstest.MapFile{Data: data.Bytes()}
	}
	dir := fstest.MapFS{"a.gz": packed("text"), "b": packed("text"), "big": packed(strings.Repeat(" ", maxFile+1))}
	for name, want := range map[string]string{"a": "text", "b": "text", "big": "reading big: it is larger than 16 MiB", "c": "there is no c"} {
		var got string
		if err := Parse(dir, name, func(data []byte) error { got = string(data); return nil }); err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %.80q", name, got)
		}
	}
}
