package step

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

// The artifact that holds a run's spans, and the version of its format.
const (
	FileName   = "steps.json"
	FileFormat = 1
)

// A File is the spans of all invocations of one run.
type File struct {
	Format int `json:"format"`
	// Run tells one run's artifacts from another's.
	Run   string `json:"run"`
	Spans []Span `json:"spans"`
	// MetadataKeys are those that the run has put in metadata.json. It is nil in a file that does not say.
	MetadataKeys []string `json:"metadataKeys,omitzero"`
}

// ReadFile reads the file in an artifacts directory.
func ReadFile(dir string) (File, error) {
	var file File
	path := filepath.Join(dir, FileName)
	if err := safefile.ReadJSON(path, &file); err != nil {
		return File{}, err
	}
	if err := file.Check(); err != nil {
		return File{}, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// Check returns an error unless the file is of the format that this release reads.
func (f File) Check() error {
	if f.Format != FileFormat || slices.ContainsFunc(f.Spans, func(span Span) bool { return len(span.Path) == 0 }) {
		return fmt.Errorf("it is not of format %d", FileFormat)
	}
	return nil
}
