package testresults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

// GinkgoReport is the name, in the run directory, of the JSON report that the kops tester asks Ginkgo for.
// It holds every test's output, which is too much for the artifacts.
const GinkgoReport = "ginkgo-report.json"

// A Snapshot lists the files that may be reports, so that new reports can be told from earlier ones.
type Snapshot struct {
	artifacts, runDir string
	files             map[string]fs.FileInfo
}

// Take lists the files at any depth beneath artifacts, except other clusters', and GinkgoReport in runDir.
func Take(ctx context.Context, artifacts, runDir string) Snapshot {
	s := Snapshot{artifacts: artifacts, runDir: runDir, files: map[string]fs.FileInfo{}}
	add := func(path string) {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			s.files[path] = info
		}
	}
	add(filepath.Join(runDir, GinkgoReport))
	// Skip a folder that cannot be read.
	_ = fs.WalkDir(os.DirFS(artifacts), ".", func(name string, _ fs.DirEntry, _ error) error {
		if name == OtherClusters {
			return fs.SkipDir
		}
		base := filepath.Base(name)
		if ext := filepath.Ext(base); (ext == ".xml" || ext == ".json") && base != "junit_runner.xml" && base != "junit_steps.xml" {
			add(filepath.Join(artifacts, name))
		}
		return context.Cause(ctx)
	})
	return s
}

// Unchanged reports whether a file was not written between two calls of Stat.
func Unchanged(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// ReadNew reads the reports that have been written since the snapshot.
func (s Snapshot) ReadNew(ctx context.Context) Results {
	var results Results
	var spent budget
	for _, path := range s.newFiles(ctx) {
		found, err := readFile(ctx, path, &spent)
		if errors.Is(err, errNotAReport) {
			continue
		}
		if name, _ := filepath.Rel(s.artifacts, path); filepath.IsLocal(name) {
			results.Names = append(results.Names, filepath.ToSlash(name))
		}
		if err != nil {
			// A partial report could replace a complete one in the other format, or wrongly suggest that no test ran.
			found = slices.DeleteFunc(found, func(s Suite) bool { return s.fromJSON || !s.Ran() })
			results.Err = cmp.Or(results.Err, fmt.Errorf("reading %s: %w", filepath.Base(path), err))
		}
		results.Suites = append(results.Suites, found...)
	}
	slices.Sort(results.Names)
	results.Suites = mergeAttempts(distinct(results.Suites))
	results.Err = cmp.Or(context.Cause(ctx), results.Err)
	return results
}

// newFiles returns the paths in the order in which the files were written. A file that was only renamed is not new.
func (s Snapshot) newFiles(ctx context.Context) []string {
	bySize := map[int64][]fs.FileInfo{}
	for _, info := range s.files {
		bySize[info.Size()] = append(bySize[info.Size()], info)
	}
	files := Take(ctx, s.artifacts, s.runDir).files
	maps.DeleteFunc(files, func(_ string, info fs.FileInfo) bool {
		return slices.ContainsFunc(bySize[info.Size()], func(old fs.FileInfo) bool { return Unchanged(old, info) })
	})
	return slices.SortedFunc(maps.Keys(files), func(a, b string) int {
		return cmp.Or(files[a].ModTime().Compare(files[b].ModTime()), cmp.Compare(a, b))
	})
}

// readFile returns ErrNotAReport for a file that shows no report, unless it has the name by which Prow finds one.
func readFile(ctx context.Context, path string, b *budget) ([]Suite, error) {
	isNamedAsReport, _ := filepath.Match("junit*.xml", filepath.Base(path))
	file, err := safefile.Open(path)
	if err != nil && !isNamedAsReport {
		return nil, errNotAReport
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	suites, err := readReport(ctx, path, file, b)
	if errors.Is(err, errNotAReport) && isNamedAsReport {
		err = errors.New("it is empty, or is not JUnit")
	}
	return suites, err
}
