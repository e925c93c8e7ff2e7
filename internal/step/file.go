package step

import (
	"fmt"
	"path/filepath"

	"github.com/kubetest2kops/kubetest2-kops/internal/util/safefile"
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
	for _, span := range file.Spans {
		if len(span.Path) == 0 {
			file.Format = 0
		}
	}
	if file.Format != FileFormat {
		return File{}, fmt.Errorf("%s is not of format %d", path, FileFormat)
	}
	return file, nil
}
