// Package runfiles opens a finished run by the name that a person gives it: a folder, a file or a URL.
package runfiles

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/fetch"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// The names in a Prow job's folder.
const (
	BuildLog     = "build-log.txt"
	artifactsDir = "artifacts"
)

// summaries are files that stand for their run. Read as logs, they would show no failure.
var summaries = []string{"report.html", "metadata.json", "finished.json", step.FileName}

// Stdin is the name of standard input.
const Stdin = "-"

// A Run is a folder, or a single log. Nothing in it needs closing.
type Run struct {
	// Name is what messages call the run.
	Name string
	// Job is the folder with build-log.txt and finished.json, and Artifacts the one with metadata.json. They may be
	// the same folder. Both are nil for a single log.
	Job, Artifacts fs.FS
	// IsJob is set if the job's folder was named, and not only its artifacts.
	IsJob bool
	// OpenLog opens a single log, or a remote job's build log. It is nil for a local folder.
	OpenLog func() (io.ReadCloser, error)
}

// An Opener opens runs.
type Opener struct {
	Client fetch.Client
	// Endpoint is where Cloud Storage is.
	Endpoint string
	Stdin    io.Reader
}

// NewOpener honours STORAGE_EMULATOR_HOST, as Google's clients do.
func NewOpener(stdin io.Reader) Opener {
	endpoint := strings.TrimSuffix(os.Getenv("STORAGE_EMULATOR_HOST"), "/")
	if endpoint == "" {
		endpoint = storageEndpoint
	} else if !strings.Contains(endpoint, "://") {
		endpoint = "http://" + endpoint
	}
	return Opener{Client: fetch.New(), Endpoint: endpoint, Stdin: stdin}
}

// Open returns the named run, whose remote files can be read until ctx ends. The run has a Name even with an error,
// which does not repeat it.
func (o Opener) Open(ctx context.Context, name string) (run Run, err error) {
	if name == Stdin {
		return Run{Name: "standard input", OpenLog: func() (io.ReadCloser, error) { return io.NopCloser(o.Stdin), nil }}, nil
	}
	switch scheme, rest, isURL := strings.Cut(name, "://"); {
	case !isURL:
		run, err = openLocal(name)
	case scheme == "file":
		run, err = openLocal(rest)
	case scheme == "gs" || scheme == "http" || scheme == "https":
		run, err = o.openRemote(ctx, name)
	default:
		err = errors.New("give a path, or a URL that starts with https://, http:// or gs://")
	}
	run.Name = name
	return run, err
}

func openLocal(name string) (Run, error) {
	info, err := os.Stat(name)
	if err != nil {
		return Run{}, fmt.Errorf("%w; give an artifacts folder, a log, or the URL of a job in Prow", errors.Unwrap(err))
	}
	switch {
	case info.IsDir():
		return Folder(name), nil
	case slices.Contains(summaries, filepath.Base(name)):
		return Folder(filepath.Dir(name)), nil
	}
	return Run{OpenLog: func() (io.ReadCloser, error) { return os.Open(name) }}, nil
}

// Folder opens a local artifacts folder, or the folder of a Prow job that holds one.
func Folder(dir string) Run {
	nested := filepath.Join(dir, artifactsDir)
	info, err := os.Stat(nested)
	_, noTrace := os.Stat(filepath.Join(dir, step.FileName))
	if err == nil && info.IsDir() && noTrace != nil {
		return Run{Job: safefile.Dir(dir), Artifacts: safefile.Dir(nested), IsJob: true}
	}
	job := dir
	if full, err := filepath.Abs(dir); err == nil && strings.HasSuffix(full, artifactsDir) {
		job = filepath.Dir(full)
	}
	return Run{Job: safefile.Dir(job), Artifacts: safefile.Dir(dir)}
}

func (o Opener) openRemote(ctx context.Context, address string) (Run, error) {
	direct := func() (io.ReadCloser, error) {
		body, err := o.Client.Get(ctx, address)
		if err != nil {
			return nil, fmt.Errorf("%w; give the URL of a log, or of a job's page in Prow", err)
		}
		return body, nil
	}
	at, inBucket := locate(address)
	switch {
	case !inBucket && strings.HasPrefix(address, "gs://"):
		return Run{}, errors.New("give a URL such as gs://BUCKET/logs/JOB/BUILD")
	case !inBucket:
		return Run{OpenLog: direct}, nil
	}
	if linkedBuild.MatchString(at.path) {
		builds := openBucket(ctx, o.Client, o.Endpoint, at.bucket, path.Dir(at.path))
		linked, err := readLink(builds, path.Base(at.path)+".txt")
		if err != nil {
			return Run{}, fmt.Errorf("%w; check the job's name and the build's number", err)
		}
		at = linked
	}
	if !at.isJob {
		parent := openBucket(ctx, o.Client, o.Endpoint, at.bucket, path.Dir(at.path))
		base := path.Base(at.path)
		if isFile(parent, base) {
			return Run{OpenLog: func() (io.ReadCloser, error) { return parent.Open(base) }}, nil
		}
	}
	job := openBucket(ctx, o.Client, o.Endpoint, at.bucket, at.path)
	run := Run{Job: job, IsJob: true, OpenLog: func() (io.ReadCloser, error) { return job.Open(BuildLog) }}
	if at.servesLog {
		run.OpenLog = direct
	}
	// Any other error shows when a file is read, and a bucket that cannot be listed may still serve files.
	if _, err := job.ReadDir("."); errors.Is(err, fs.ErrNotExist) && !at.servesLog && !isFile(job, BuildLog) {
		return Run{}, fmt.Errorf("the bucket %s has nothing at %s; check the job's name and the build's number", at.bucket, at.path)
	}
	dir := artifactsDir
	if _, err := job.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		dir = "."
	}
	var err error
	run.Artifacts, err = job.Sub(dir)
	return run, err
}

// isFile does not use Stat, which would list a folder that may hold years of builds.
func isFile(dir fs.FS, name string) bool {
	file, err := dir.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	info, err := file.Stat()
	return err == nil && !info.IsDir()
}
