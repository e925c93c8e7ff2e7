package report

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/artifacts"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

const failedTests = "failed-tests.json"

// swap moves the owner's files from dir to aside, and then the new owner's from own to dir. A deleted
// cluster leaves its list of failed tests, so that a new cluster can run them again.
func swap(dir, aside, own string, ownerIsLive bool) error {
	foreign := foreignMetadata(dir)
	names := slices.DeleteFunc(filesOfRun(dir), func(name string) bool { return name == failedTests && !ownerIsLive })
	err := errors.Join(move(dir, aside, names), move(own, dir, filesOfRun(own)))
	_ = os.Remove(own) // It stays if a tester has left other files in it.
	if len(foreign) > 0 {
		_, mergeErr := updateMetadata(dir, func(stored entries) { maps.Copy(stored, foreign) })
		err = errors.Join(err, mergeErr)
	}
	return err
}

// filesOfRun lists the run's files in dir, with the machines' logs and the reports of any tester. A name may repeat.
func filesOfRun(dir string) (names []string) {
	glob := func(pattern string) []string {
		found, _ := fs.Glob(os.DirFS(dir), pattern) // The patterns are valid.
		return found
	}
	for _, pattern := range artifacts.RunFiles {
		names = append(names, glob(pattern)...)
	}
	for _, log := range slices.Concat(glob("*/journal.log"), glob("*/kubelet.log")) {
		names = append(names, path.Dir(log))
	}
	trace, _ := step.ReadFile(dir) // Without it, no report is known.
	for _, span := range trace.Spans {
		if span.Tests != nil {
			names = append(names, span.Tests.Reports...)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !filepath.IsLocal(name) })
}

func move(from, to string, names []string) error {
	var errs []error
	for _, name := range names {
		target := filepath.Join(to, name)
		if _, err := os.Lstat(filepath.Join(from, name)); err == nil {
			errs = append(errs, os.MkdirAll(filepath.Dir(target), 0o755), os.Rename(filepath.Join(from, name), target))
		}
	}
	return errors.Join(errs...)
}
