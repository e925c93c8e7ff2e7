package runfiles

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/kubetest2kops/kubetest2-kops/internal/logs"
)

// Stream passes the content of a file to read. It also finds NAME.gz, and unpacks gzip under either name, because
// a download may keep an object's encoding. A missing file gives fs.ErrNotExist. Every error names the file.
func Stream(dir fs.FS, name string, read func(io.Reader) error) error {
	file, err := dir.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = dir.Open(name + ".gz")
	}
	if errors.Is(err, fs.ErrNotExist) {
		return missingError(name)
	}
	if err != nil {
		return err
	}
	defer file.Close()
	content, err := logs.Decode(file)
	if err == nil {
		err = read(content)
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	return nil
}

type missingError string

func (e missingError) Error() string { return "there is no " + string(e) }
func (missingError) Unwrap() error   { return fs.ErrNotExist }

// maxFile bounds a file that is parsed in memory.
const maxFile = 16 << 20

// Parse is Stream for a file that is needed whole. It refuses one over 16 MiB.
func Parse(dir fs.FS, name string, parse func([]byte) error) error {
	return ParseUpTo(maxFile, dir, name, parse)
}

// ParseUpTo is Parse with another limit, in bytes.
func ParseUpTo(limit int, dir fs.FS, name string, parse func([]byte) error) error {
	return Stream(dir, name, func(r io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
		if err != nil {
			return err
		}
		if len(data) > limit {
			return fmt.Errorf("it is larger than %d MiB", limit>>20)
		}
		return parse(data)
	})
}

// ParseJSON decodes a file into value.
func ParseJSON(dir fs.FS, name string, value any) error {
	return Parse(dir, name, func(data []byte) error { return json.Unmarshal(data, value) })
}

// Metadata returns the strings in a folder's metadata.json, or else in the copy that Prow puts in finished.json.
func (r Run) Metadata() (map[string]string, error) {
	var finished struct {
		Metadata map[string]any `json:"metadata"`
	}
	err := ParseJSON(r.Artifacts, "metadata.json", &finished.Metadata)
	if err != nil && (ParseJSON(r.Job, "finished.json", &finished) != nil || finished.Metadata == nil) {
		return nil, err
	}
	texts := map[string]string{}
	for key, value := range finished.Metadata {
		if text, ok := value.(string); ok {
			texts[key] = text
		}
	}
	return texts, nil
}
