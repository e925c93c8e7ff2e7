package testresults

import (
	"bufio"
	"bytes"
	"context"
	"html"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A tag is a start tag, an end tag or both, with the text that precedes it.
type tag struct {
	name         string
	starts, ends bool
	attributes   map[string]string
	// before is still escaped.
	before []byte
}

// An xmlScanner reads tags, and keeps only the first maxText bytes of any text or value. encoding/xml holds each
// whole in memory, and refuses the colour codes and stray signs that testers copy into their reports.
type xmlScanner struct{ in *bufio.Reader }

var declaredEncoding = regexp.MustCompile(`^\s*<\?xml[^>]*encoding\s*=\s*["']([\w-]+)`)

func newXMLScanner(r io.Reader) xmlScanner {
	raw := bufio.NewReader(r)
	head, _ := raw.Peek(200) // The file may be shorter.
	var decoder transform.Transformer = transform.Nop
	if m := declaredEncoding.FindSubmatch(head); m != nil && !bytes.HasPrefix(bytes.ToLower(m[1]), []byte("utf")) {
		if declared, err := htmlindex.Get(string(m[1])); err == nil {
			decoder = declared.NewDecoder()
		}
	}
	return xmlScanner{bufio.NewReaderSize(transform.NewReader(raw, unicode.BOMOverride(decoder)), 64<<10)}
}

// next returns the next tag. The error is io.EOF at the end of the input, also inside a tag.
func (s xmlScanner) next(ctx context.Context) (tag, error) {
	var text, skipped []byte
	var err error
	for err == nil {
		text, err = s.readUntil(ctx, "<", text)
		switch {
		case err != nil:
		case s.skip("![CDATA["):
			skipped, err = s.readUntil(ctx, "]]>", skipped[:0])
			text = appendBounded(text, bytes.ReplaceAll(skipped, []byte("&"), []byte("&amp;")))
		case s.skip("!--"):
			skipped, err = s.readUntil(ctx, "-->", skipped[:0])
		case s.skip("!"), s.skip("?"):
			skipped, err = s.readUntil(ctx, ">", skipped[:0])
		default:
			t := tag{ends: s.skip("/"), name: s.readName(), before: text}
			if t.name != "" {
				t.starts = !t.ends
				err = s.readAttributes(ctx, &t)
				return t, err
			}
			text = appendBounded(text, []byte("<"))
		}
	}
	return tag{}, err
}

// readAttributes reads to the end of the tag. A "<" shows that it was text, and is left for the next tag.
func (s xmlScanner) readAttributes(ctx context.Context, t *tag) error {
	const mostAttributes = 50
	var name string
	for {
		if word := s.readName(); word != "" {
			name = word
		}
		c, err := s.in.ReadByte()
		switch {
		case err != nil, c == '>':
			return err
		case c == '<':
			return s.in.UnreadByte()
		case c == '/':
			t.ends = true
		case c == '"' || c == '\'':
			value, err := s.readUntil(ctx, string(c), nil)
			if err != nil {
				return err
			}
			if t.attributes == nil {
				t.attributes = map[string]string{}
			}
			if len(t.attributes) < mostAttributes {
				t.attributes[name] = unescape(value)
			}
		}
	}
}

// readName reads a name, if one comes next, and returns it without its namespace.
func (s xmlScanner) readName() string {
	const longest = 100
	ahead, _ := s.in.Peek(longest) // The next read reports an error.
	end := bytes.IndexFunc(ahead, func(r rune) bool { return r <= ' ' || strings.ContainsRune(`<>/="'`, r) })
	if end < 0 {
		end = len(ahead)
	}
	name := string(ahead[bytes.LastIndexByte(ahead[:end], ':')+1 : end])
	_, _ = s.in.Discard(end)
	return name
}

// skip passes over text if that comes next.
func (s xmlScanner) skip(text string) bool {
	ahead, _ := s.in.Peek(len(text)) // The next read reports an error.
	if string(ahead) != text {
		return false
	}
	_, _ = s.in.Discard(len(text))
	return true
}

// readUntil reads past the next occurrence of end, and appends what precedes it to kept.
func (s xmlScanner) readUntil(ctx context.Context, end string, kept []byte) ([]byte, error) {
	for ctx.Err() == nil {
		if _, err := s.in.Peek(len(end)); err != nil {
			return kept, err
		}
		window, _ := s.in.Peek(s.in.Buffered())
		if i := bytes.Index(window, []byte(end)); i >= 0 {
			kept = appendBounded(kept, window[:i])
			_, err := s.in.Discard(i + len(end))
			return kept, err
		}
		window = window[:len(window)-len(end)+1]
		kept = appendBounded(kept, window)
		_, _ = s.in.Discard(len(window))
	}
	return kept, context.Cause(ctx)
}

func appendBounded(kept, more []byte) []byte {
	return append(kept, more[:min(len(more), maxText-len(kept))]...)
}

func unescape(text []byte) string {
	return html.UnescapeString(strings.ReplaceAll(strings.ToValidUTF8(string(text), ""), "\r\n", "\n"))
}
