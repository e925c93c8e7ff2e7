package dump

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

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

// A sink writes a collector's files to the artifacts. It redacts them, and enforces the collector's size limit.
type sink struct {
	dir      string
	redactor func() *redact.Redactor
	// masked is the Source's Masked.
	masked func(name string)
	room   int64
	// fileRoom, if set, replaces maxFile.
	fileRoom int64
	files    []File
	cut      bool
	failures []Failure
}

var (
	errFull = errors.New("the size limit is reached")
	errCut  = errors.New("files were cut to the size limit, or are damaged")
)

// write saves what fill writes, even if fill then fails. If fill fails at once,
// any file of an earlier dump stays.
func (s *sink) write(name string, fill func(io.Writer) error) error {
	return s.save(name, s.nextFileRoom(), func(file io.Writer) error { return s.redact(file, fill) })
}

func (s *sink) nextFileRoom() int64 { return min(s.room, cmp.Or(s.fileRoom, maxFile)) }

func (s *sink) redact(to io.Writer, fill func(io.Writer) error) error {
	redacted := s.redactor().Writer(to)
	buffered := bufio.NewWriterSize(redacted, 32<<10)
	return errors.Join(fill(buffered), buffered.Flush(), redacted.Close())
}

func (s *sink) save(name string, room int64, fill func(io.Writer) error) error {
	file := &lazyFile{path: filepath.Join(s.dir, name), room: room}
	err := fill(file)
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
	if s.masked != nil {
		defer s.masked(name)
	}
	return errors.Join(err, file.file.Close())
}

// copy saves a file, or its end if it is too large: a log's last lines matter most. If ctx ends first, it
// saves the lines read so far.
func (s *sink) copy(ctx context.Context, name, source string) error {
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	skip := max(0, info.Size()-s.nextFileRoom())
	lines := bufio.NewReader(io.NewSectionReader(in, skip, info.Size()))
	return s.write(name, func(w io.Writer) error {
		if skip > 0 {
			_, _ = lines.ReadSlice('\n') // Half a line could hold half a secret.
		}
		if err := copyLines(ctx, w, lines); err != nil || skip == 0 {
			return err
		}
		return errFull
	})
}

// compress saves a whole file as NAME.gz. If ctx ends first, it saves the lines read so far.
func (s *sink) compress(ctx context.Context, name, source string) error {
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	return s.writeCompressed(name+".gz", func(w io.Writer) error { return copyLines(ctx, w, bufio.NewReader(in)) })
}

// recompress saves a gzip file, such as a rotated log, with its content redacted. Of a damaged one, it saves the start.
func (s *sink) recompress(ctx context.Context, name, source string) error {
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	return s.writeCompressed(name, func(w io.Writer) error {
		text, err := gzip.NewReader(in)
		if err != nil {
			return errFull
		}
		for lines := bufio.NewReaderSize(text, 64<<10); ctx.Err() == nil; {
			line, err := lines.ReadSlice('\n')
			if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
				break // Half a line could hold half a secret.
			}
			if _, writeErr := w.Write(line); writeErr != nil || errors.Is(err, io.EOF) {
				return writeErr
			}
		}
		return errFull
	})
}

func (s *sink) writeCompressed(name string, fill func(io.Writer) error) error {
	return s.save(name, s.room, func(file io.Writer) error {
		zipped, _ := gzip.NewWriterLevel(file, gzip.BestSpeed) // The level is valid.
		return errors.Join(s.redact(zipped, fill), zipped.Close())
	})
}

// lostData reports whether a file was cut, and has no whole compressed copy.
func (s *sink) lostData() bool {
	return slices.ContainsFunc(s.files, func(cut File) bool {
		return cut.Cut && !slices.ContainsFunc(s.files, func(f File) bool { return f.Path == cut.Path+".gz" && !f.Cut })
	})
}

// copyLines is io.Copy that stops at the end of a line once ctx has ended, and then returns errFull.
func copyLines(ctx context.Context, w io.Writer, lines *bufio.Reader) error {
	for {
		if _, err := io.CopyN(w, lines, 256<<10); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if ctx.Err() != nil {
			rest, _ := lines.ReadSlice('\n') // A line longer than the buffer is cut.
			_, err := w.Write(rest)
			return cmp.Or(err, errFull)
		}
	}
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
	err = os.MkdirAll(filepath.Dir(f.path), 0o755)
	if err == nil {
		f.file, err = os.Create(f.path)
	}
	return err
}

func (f *lazyFile) Write(p []byte) (int, error) {
	if err := f.open(); err != nil {
		return 0, err
	}
	n, err := f.file.Write(p[:min(int64(len(p)), f.room-f.size)])
	f.size += int64(n)
	if err == nil && n < len(p) {
		err = errFull
	}
	return n, err
}
