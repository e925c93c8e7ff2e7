package runfiles

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

// Prow keeps latestBuild in each job's folder. That has a folder for each build, or for a presubmit a file with its URL.
const (
	latestBuild   = "latest-build.txt"
	presubmitsDir = "pr-logs/directory"
)

var (
	buildEntry = regexp.MustCompile(`^(\d+)(?:\.txt)?$`)
	// pullJob matches the folder of one pull request's builds of a job.
	pullJob = regexp.MustCompile(`^(.*)pr-logs/pull/.+/([^/]+)$`)
)

// A Job is the folder of a Prow job's builds.
type Job struct {
	// Name is the folder's path or URL.
	Name string
	dir  fs.FS
}

// Jobs returns the jobs that a folder, a history's URL or a pattern names. It returns none for any other name, such as a run's.
func (o Opener) Jobs(ctx context.Context, name string) ([]Job, error) {
	if !strings.Contains(name, "://") {
		_, err := os.Stat(filepath.Join(name, latestBuild))
		if err != nil {
			return nil, nil //nolint:nilerr // Open says what is wrong with the name.
		}
		return []Job{{filepath.Clean(name), safefile.Dir(name)}}, nil
	}
	at, inBucket := locate(name)
	switch base := path.Base(at.path); {
	case !inBucket, at.path == "", buildEntry.MatchString(base):
		return nil, nil
	case strings.ContainsAny(base, "*["):
		return o.matchJobs(ctx, at)
	}
	job := o.jobAt(ctx, at.bucket, at.path)
	if at.isHistory || isFile(job.dir, latestBuild) {
		return []Job{job}, nil
	}
	return nil, nil
}

func (o Opener) jobAt(ctx context.Context, bucket, dir string) Job {
	return Job{location{bucket: bucket, path: dir}.String(), openBucket(ctx, o.Client, o.Endpoint, bucket, dir)}
}

func (o Opener) matchJobs(ctx context.Context, at location) ([]Job, error) {
	dir, pattern := path.Split(at.path)
	if _, err := path.Match(pattern, ""); err != nil || strings.ContainsAny(dir, "*[") {
		return nil, errors.New("only the job's name may be a pattern, as in gs://BUCKET/logs/e2e-kops-*")
	}
	bucket := openBucket(ctx, o.Client, o.Endpoint, at.bucket, "")
	entries, err := bucket.listPages(strings.TrimSuffix(dir, "/"), pattern[:strings.IndexAny(pattern, "*[")])
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("listing the jobs: %w", err)
	}
	var jobs []Job
	for _, entry := range entries {
		if matches, _ := path.Match(pattern, entry.Name()); matches && entry.IsDir() {
			jobs = append(jobs, o.jobAt(ctx, at.bucket, dir+entry.Name()))
		}
	}
	if len(jobs) == 0 {
		return nil, errors.New("no job has such a name; a pattern looks like gs://BUCKET/logs/e2e-kops-*")
	}
	return jobs, nil
}

// JobOf returns the job that a run is a build of, and the build's number. For a presubmit, that has every pull request's builds.
func (o Opener) JobOf(ctx context.Context, run string) (job Job, build string, ok bool) {
	if !strings.Contains(run, "://") {
		full, err := filepath.Abs(run)
		dir, build := filepath.Split(strings.TrimSuffix(full, string(filepath.Separator)+artifactsDir))
		jobs, _ := o.Jobs(ctx, dir) // A local name gives no error.
		if err != nil || len(jobs) == 0 {
			return Job{}, "", false
		}
		return jobs[0], build, buildEntry.MatchString(build)
	}
	at, inBucket := locate(run)
	dir, build := path.Dir(at.path), path.Base(at.path)
	return o.jobAt(ctx, at.bucket, pullJob.ReplaceAllString(dir, "${1}"+presubmitsDir+"/${2}")), build, inBucket && buildEntry.MatchString(build)
}

// builds returns the names of the job's builds, the latest first. If before is not "", it leaves out that build and the later ones.
func (j Job) builds(before string) ([]string, error) {
	entries, err := fs.ReadDir(j.dir, ".")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("there is no such job")
	}
	if err != nil {
		return nil, fmt.Errorf("listing its builds: %w", err)
	}
	var names []string
	for _, entry := range entries {
		if buildEntry.MatchString(entry.Name()) && (before == "" || byNumber(entry.Name(), before) < 0) {
			names = append(names, entry.Name())
		}
	}
	slices.SortFunc(names, func(a, b string) int { return byNumber(b, a) })
	return names, nil
}

func byNumber(a, b string) int {
	a, b = strings.TrimSuffix(a, ".txt"), strings.TrimSuffix(b, ".txt")
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}
