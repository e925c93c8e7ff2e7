package diagnose

import (
	"context"
	"errors"
	"io/fs"

	"github.com/kubetest2kops/kubetest2-kops/internal/runfiles"
)

// maxParsed bounds a file that has to be in memory as a whole, and grows with the cluster or the tests.
const maxParsed = 256 << 20

// A run is the files of one run, and what could not be read of them.
type run struct {
	// job is the directory above the artifacts, where Prow keeps the build log.
	job, artifacts fs.FS
	// isJob is whether the caller named that directory.
	isJob    bool
	warnings []string
}

// Run diagnoses the files of a run, wherever they are kept.
func Run(ctx context.Context, files runfiles.Run) (Diagnosis, error) {
	return (&run{job: files.Job, artifacts: files.Artifacts, isJob: files.IsJob}).diagnose(ctx)
}

// Artifacts is Run for a local artifacts directory, or the directory of a Prow job that holds one.
func Artifacts(ctx context.Context, dir string) (Diagnosis, error) {
	return Run(ctx, runfiles.Folder(dir))
}

// warn notes a file that exists and cannot be read. It reports whether err is nil.
func (r *run) warn(name string, err error) bool {
	const maxWarnings = 20
	if err != nil && !errors.Is(err, fs.ErrNotExist) && len(r.warnings) < maxWarnings {
		r.warnings = append(r.warnings, quote(name+" cannot be read: "+err.Error(), 0))
	}
	return err == nil
}
