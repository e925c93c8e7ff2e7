// Package logs reads the lines of a log, whatever encoding, compression or colours it was saved with.
package logs

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLine is the most of a line that is held at once. A longer one is read in pieces.
const maxLine = 256 << 10

// Input that cannot be a log.
var (
	errEmpty   = errors.New("it is empty")
	errNotText = errors.New("it is not text: give a plain or gzipped log, and unpack any other archive first")
)

// Decode undoes gzip and UTF-16, and drops a byte order mark.
func Decode(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(r, 64<<10)
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) { // A shorter file is not gzip.
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, fmt.Errorf("reading gzip: %w", err)
		}
		r = unzipped
	} else {
		r = buffered
	}
	return transform.NewReader(r, xunicode.BOMOverride(transform.Nop)), nil
}

// Text is Decode for input from a user. Like git, it takes a NUL near the start to mean that the input is not text.
func Text(r io.Reader) (*bufio.Reader, error) {
	decoded, err := Decode(r)
	if err != nil {
		return nil, err
	}
	text := bufio.NewReaderSize(decoded, 8000)
	switch start, err := text.Peek(8000); {
	case bytes.IndexByte(start, 0) >= 0:
		return nil, errNotText
	case len(bytes.TrimSpace(start)) > 0 || err == nil:
		return text, nil // Reading on meets any error again.
	case errors.Is(err, io.EOF):
		return nil, errEmpty
	default:
		return nil, err
	}
}

// splitLines ends a line after LF, or after the last CR if there is no LF. It splits a very long line where a klog
// header starts, if it can.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexByte(data, '\n') + 1
	switch {
	case end > 0:
	case len(data) >= maxLine:
		end = bytes.LastIndexByte(data, '\r') + 1
		if end == 0 {
			end = len(data)
			if at := KlogHeader(string(data[end-maxLine/16:])); at >= 0 {
				end += at - maxLine/16
			}
		}
	case atEOF && len(data) > 0:
		end = len(data)
	default:
		return 0, nil, nil
	}
	return end, data[:end], nil
}

// EachLine calls visit with each line of decoded text, and its number. LF and CR both end a line, but only LF counts
// towards the number, as in grep.
func EachLine(ctx context.Context, r io.Reader, visit func(number int, line string)) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), 2*maxLine)
	lines.Split(splitLines)
	for number, unchecked := 1, 0; lines.Scan(); {
		unchecked += len(lines.Bytes())
		if unchecked > maxLine {
			unchecked = 0
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
		}
		text, ended := bytes.CutSuffix(lines.Bytes(), []byte("\n"))
		for line := range bytes.SplitSeq(bytes.TrimSuffix(text, []byte("\r")), []byte("\r")) {
			visit(number, string(line))
		}
		if ended {
			number++
		}
	}
	return lines.Err()
}

// DecodeBytes returns a small file's text as UTF-8, without a byte order mark and the spaces around it. Bad bytes are replaced.
func DecodeBytes(data []byte) string {
	text, _, _ := transform.Bytes(xunicode.BOMOverride(xunicode.UTF8.NewDecoder()), data) // This decoder does not fail.
	return string(bytes.TrimSpace(text))
}
