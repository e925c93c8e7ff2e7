package artifacts

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"hash/maphash"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
)

// headSize is how much of a file decides its format.
const headSize = 8 << 10

// A masker masks the content of one file, in the way that its format needs.
type masker struct {
	redactor *redact.Redactor
	name     string
	// unzipped is set for the content of a gzip file.
	unzipped bool
}

// programMagic starts the executable files of Linux and macOS, whose texts may hold a weak password by chance.
var programMagic = []string{"\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe"}

// copy writes the masked content to w, and reports whether that differs. It writes nothing of a binary file.
func (m masker) copy(w io.Writer, source io.Reader) (changed bool, err error) {
	r := bufio.NewReaderSize(source, 64<<10)
	head, err := r.Peek(headSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	starts := func(prefix string) bool { return bytes.HasPrefix(head, []byte(prefix)) }
	switch {
	case slices.ContainsFunc(programMagic, starts):
		return false, nil
	case starts("\x1f\x8b\x08") && !m.unzipped:
		return m.copyZipped(w, r)
	case isTrace(head):
		return copyTrace(w, r, m.redactor)
	case isBinary(head):
		return false, m.checkBinary(r)
	}
	var before, after maphash.Hash
	after.SetSeed(before.Seed())
	masking := m.textWriter(head)(io.MultiWriter(&after, w))
	_, err = r.WriteTo(io.MultiWriter(&before, masking))
	if err != nil {
		return false, err
	}
	err = masking.Close()
	return before.Sum64() != after.Sum64(), err
}

// isBinary allows a log a few stray zeros. Compressed data has one in 256 bytes.
func isBinary(head []byte) bool {
	zeros := bytes.Count(head, []byte{0})
	isText := len(bytes.ToValidUTF8(head, nil)) > len(head)-4 // The head may end inside a character.
	return zeros > 0 && (!isText || zeros > len(head)/16)
}

func (m masker) textWriter(head []byte) func(io.Writer) io.WriteCloser {
	text := string(bytes.TrimLeft(head, "\ufeff \t\r\n"))
	extension := filepath.Ext(strings.TrimSuffix(m.name, ".gz"))
	switch {
	case strings.HasPrefix(text, "{"), strings.HasPrefix(text, "["):
		return m.redactor.JSONWriter
	case strings.HasPrefix(text, "<?xml"), strings.HasPrefix(text, "<testsuite"), extension == ".xml", extension == ".html":
		return m.redactor.XMLWriter
	}
	return m.redactor.Writer
}

var errBinary = errors.New("it is binary, and holds a secret")

// checkBinary fails if the data holds a known value. A change could make it unreadable without anyone's noticing.
func (m masker) checkBinary(r *bufio.Reader) error {
	for {
		part, err := r.Peek(r.Size())
		switch {
		case m.redactor.HoldsKnown(part):
			return errBinary
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		_, _ = r.Discard(len(part) - redact.Overlap) // The bytes are in the buffer.
	}
}

func (m masker) copyZipped(w io.Writer, r io.Reader) (changed bool, err error) {
	content, err := gzip.NewReader(r)
	if err != nil {
		return false, unlessDamaged(err, nil)
	}
	m.unzipped = true
	if w == io.Discard {
		return m.copy(w, untilDamage{content})
	}
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // The level is valid.
	changed, err = m.copy(zipped, untilDamage{content})
	return changed, errors.Join(err, zipped.Close())
}

// untilDamage ends where a gzip file is cut off or damaged, since nobody can read further.
type untilDamage struct{ *gzip.Reader }

func (r untilDamage) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	return n, unlessDamaged(err, io.EOF)
}

// unlessDamaged returns err if it is about reading the file, and instead if it is about the content.
func unlessDamaged(err, instead error) error {
	_, ofFile := errors.AsType[*fs.PathError](err)
	if err == nil || ofFile || errors.Is(err, errNoTime) {
		return err
	}
	return instead
}
