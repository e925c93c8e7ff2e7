// Package logs splits a log into statements, whatever encoding, colours or prefixes it was saved with.
package logs

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLine is the most of a line that is held at once. A longer one is read in pieces.
const maxLine = 256 << 10

// decode undoes gzip and UTF-16, and drops a byte order mark.
func decode(r io.Reader) (io.Reader, error) {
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

// splitLines ends a line at LF or CR. It splits a very long line where a statement starts, if it can.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexByte(data, '\n')
	if cr := bytes.IndexByte(data[:max(end, 0)], '\r'); cr >= 0 {
		end = cr
	} else if end < 0 {
		end = bytes.LastIndexByte(data, '\r')
	}
	switch {
	case end >= 0:
		return end + 1, data[:end], nil
	case len(data) >= maxLine:
		end = len(data)
		if starts := statementStart.FindAllIndex(data[end-maxLine/16:], -1); len(starts) > 0 {
			end += starts[len(starts)-1][0] - maxLine/16
		}
		return end, data[:end], nil
	case atEOF && len(data) > 0:
		return len(data), data, nil
	}
	return 0, nil, nil
}

// EachLine calls visit with each line. The bytes are valid only during the call.
func EachLine(ctx context.Context, r io.Reader, visit func([]byte)) error {
	decoded, err := decode(r)
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(decoded)
	lines.Buffer(make([]byte, 2*maxLine), 2*maxLine)
	lines.Split(splitLines)
	for n := 0; lines.Scan(); n++ {
		if n%1024 == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		visit(lines.Bytes())
	}
	return lines.Err()
}

var (
	// colourCode is an ANSI sequence, as sent or as JSON and pagers spell it.
	colourCode = regexp.MustCompile(`(?:\x1b|\\u001[bB]|\\x1[bB]|\\033|\^\[)\[[\d;?]*[A-Za-z]`)
	// statementStart is klog's header, or the mark that Spyglass leaves where it hides lines.
	statementStart = regexp.MustCompile(`\b[IWEF]\d{4} \d\d:\d\d:\d\d\.\d+|\.\.\. skipping \d+ lines \.\.\.`)
	// timestampPrefix is the time that CI systems and `ts` put before each line.
	timestampPrefix = regexp.MustCompile(`^\s*\[?(?:\d{4}[-/]\d\d[-/]\d\d[T ]|[A-Z][a-z]{2} [ \d]\d )?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?\]?:? (?:std(?:out|err) [FP] )?`)
	unescaper       = strings.NewReplacer(`\\\"`, `"`, `\\n`, "\n", `\"`, `"`, `\n`, "\n", `\r`, "\n", `\t`, " ", `\/`, "/", `\u003c`, "<", `\u003e`, ">", `\u0026`, "&", `\u0027`, "'", `", "`, "\n")
)

func withoutColour(line []byte) []byte {
	if bytes.IndexByte(line, 0x1b) < 0 && !bytes.Contains(line, []byte("b[")) && !bytes.Contains(line, []byte("B[")) &&
		!bytes.Contains(line, []byte("33[")) && !bytes.Contains(line, []byte("^[")) {
		return line
	}
	return colourCode.ReplaceAll(line, nil)
}

// plainPunctuation undoes what web pages and word processors do to text that is pasted through them.
var plainPunctuation = strings.NewReplacer("\u00a0", " ", "\u202f", " ", "‘", "'", "’", "'", "“", `"`, "”", `"`, "–", "-", "—", "--")

func withoutTypography(line []byte) []byte {
	if bytes.IndexByte(line, 0xc2) < 0 && bytes.IndexByte(line, 0xe2) < 0 { // Each of those characters starts with one of these.
		return line
	}
	return []byte(plainPunctuation.Replace(string(line)))
}

// Statements splits a line that holds several log statements, either concatenated or with escaped newlines.
func Statements(line string) []string {
	if strings.Contains(line, `\`) {
		line = unescaper.Replace(line)
	}
	var all []string
	for part := range strings.FieldsFuncSeq(line, func(r rune) bool { return r == '\n' || r == '\r' }) {
		part = part[len(timestampPrefix.FindString(part)):]
		from := 0
		// A second header needs a line that is long enough for two.
		if len(part) > 80 {
			for _, start := range statementStart.FindAllStringIndex(part[1:], -1) {
				all, from = append(all, part[from:start[0]+1]), start[0]+1
			}
		}
		all = append(all, part[from:])
	}
	return all
}

const klogTime = "0102 15:04:05"

// KlogHeader reads the "I1117 06:27:41.743150" that starts text.
func KlogHeader(text string) (at time.Time, length int, ok bool) {
	if length = 1 + len(klogTime); len(text) <= length || !strings.ContainsRune("IWEF", rune(text[0])) || text[length] != '.' {
		return at, 0, false
	}
	at, err := time.Parse(klogTime, text[1:length])
	return at, len(text) - len(strings.TrimLeft(text[length:], ".0123456789")), err == nil
}

// Plain removes colour codes and typographic punctuation from a line.
func Plain(line []byte) []byte { return withoutTypography(withoutColour(line)) }
