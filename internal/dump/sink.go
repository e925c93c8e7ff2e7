package dump

import (
	"bufio"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
)

// maxFile keeps each file within what Prow's viewer opens.
const maxFile = 200 << 20

// A File is one that a collector wrote.
type File struct {
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
	Cut   bool   `json:"cut,omitempty"`
}

// A sink is the only way from a collector to the artifacts. It redacts, and holds it to its size.
type sink struct {
	dir      string
	redactor func() *redact.Redactor
	room     int64
	files    []File
	cut      bool
}

var errFull = errors.New("the size limit is reached")

// write saves what fill writes, even if fill then fails. If fill fails at once,
// any file of an earlier dump stays.
func (s *sink) write(name string, fill func(io.Writer) error) error {
	file := &lazyFile{path: filepath.Join(s.dir, name), room: min(s.room, maxFile)}
	redacted := s.redactor().Writer(file)
	buffered := bufio.NewWriterSize(redacted, 32<<10)
	err := errors.Join(fill(buffered), buffered.Flush(), redacted.Close())
	if errors.Is(err, errFull) {
		err, file.cut = nil, true
	}
	if err == nil {
		err = file.open()
	}
	if file.file == nil {
		return err
	}
	s.room -= file.size
	s.cut = s.cut || file.cut
	s.files = append(s.files, File{Path: filepath.ToSlash(name), Bytes: file.size, Cut: file.cut})
	return errors.Join(err, file.file.Close())
}

// copy saves a file, or its end if it is too large: a log's last lines matter most.
func (s *sink) copy(name, source string) error {
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	skip := max(0, info.Size()-min(s.room, maxFile))
	lines := bufio.NewReader(io.NewSectionReader(in, skip, info.Size()))
	return s.write(name, func(w io.Writer) error {
		if skip > 0 {
			_, _ = lines.ReadSlice('\n') // Half a line could hold half a secret.
		}
		if _, err := io.Copy(w, lines); err != nil || skip == 0 {
			return err
		}
		return errFull
	})
}

type lazyFile struct {
	path       string
	file       *os.File
	size, room int64
	cut        bool
}

func (f *lazyFile) open() (err error) {
	if f.file != nil {
		return nil
	}
	if err = os.MkdirAll(filepath.Dir(f.path), 0o755); err == nil {
		f.file, err = os.Create(f.path)
	}
	return err
}

func (f *lazyFile) Write(p []byte) (int, error) {
	if err := f.open(); err != nil {
		return 0, err
	}
	n, err := f.file.Write(p[:min(int64(len(p)), f.room-f.size)])
	if f.size += int64(n); err == nil && n < len(p) {
		err = errFull
	}
	return n, err
}
