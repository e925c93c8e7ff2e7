package runfiles

import (
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"strings"
)

// A location is a place in Cloud Storage.
type location struct {
	bucket, path string
	// isJob is false if the URL does not tell a folder from an object.
	isJob bool
	// isHistory is set for the page of a job's builds.
	isHistory bool
	// servesLog is set if the URL itself serves the build log, which may work when the bucket is private.
	servesLog bool
}

func (l location) String() string { return "gs://" + l.bucket + "/" + l.path }

const storageHost = "storage.googleapis.com"

var (
	spyglassPath = regexp.MustCompile(`^/view/gc?s/`)
	historyPath  = regexp.MustCompile(`^/job-history/(?:gs/)?`)
	// jobFolder matches a job's own, whose name may have a dot.
	jobFolder = regexp.MustCompile(`^/gcs/[^/]+/(?:logs|pr-logs/directory)/[^/]+$`)
	// linkedBuild matches how TestGrid names a presubmit's build. The bucket has only a file with its URL there.
	linkedBuild = regexp.MustCompile(`(?:^|/)` + presubmitsDir + `/[^/]+/\d+$`)
	// insideJob matches the parts of a job that people link to.
	insideJob = regexp.MustCompile(`/(?:artifacts|artifacts/report\.html|build-log\.txt)$`)
)

// locate returns false for a URL that must be fetched as it is.
func locate(address string) (at location, inBucket bool) {
	u, err := url.Parse(address)
	if err != nil {
		return at, false
	}
	var full string
	// The query of a signed URL is what grants access, and only to that object.
	switch isSigned := strings.Contains(strings.ToLower(u.RawQuery), "signature="); {
	case u.Scheme == "gs":
		full = u.Host + u.Path
	case spyglassPath.MatchString(u.Path):
		full, at.isJob = spyglassPath.ReplaceAllString(u.Path, ""), true
	case historyPath.MatchString(u.Path):
		full, at.isHistory = historyPath.ReplaceAllString(u.Path, ""), true
	case isSigned, u.Query().Has("alt"), u.Query().Has("generation"):
		return at, false
	case u.Host == storageHost, u.Host == "storage.cloud.google.com":
		full = strings.TrimPrefix(u.Path, "/")
	case strings.HasSuffix(u.Host, "."+storageHost):
		full = strings.TrimSuffix(u.Host, "."+storageHost) + u.Path
	case strings.HasPrefix(u.Host, "gcsweb") && strings.HasPrefix(u.Path, "/gcs/"):
		if path.Ext(u.Path) != "" && !jobFolder.MatchString(u.Path) && !insideJob.MatchString(u.Path) {
			return at, false
		}
		full = strings.TrimPrefix(u.Path, "/gcs/")
		at.isJob = true
		at.servesLog = strings.HasSuffix(u.Path, "/"+BuildLog)
	default:
		return at, false
	}
	job := insideJob.ReplaceAllString(strings.TrimRight(full, "/"), "")
	at.bucket, at.path, _ = strings.Cut(job, "/")
	at.isJob = at.isJob || job != full || at.path == ""
	return at, fs.ValidPath(job) && job != "."
}
