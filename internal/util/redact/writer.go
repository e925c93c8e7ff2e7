package redact

import (
	"bytes"
	"io"
	"regexp"
	"slices"
)

// maxLine bounds what is held back while the end of a line is awaited.
const maxLine = 1 << 20

// keyBody is a line of a PEM block, which a logger may have put a prefix on.
var keyBody = regexp.MustCompile(`[A-Za-z0-9+/=]{16,}\s*$|^\s*[A-Za-z0-9+/=]*\s*$|Proc-Type:|DEK-Info:`)

// Writer returns a writer that passes whole, masked lines to w. Close passes on
// an unfinished last line and leaves w open. It is not safe for concurrent use.
func (r *Redactor) Writer(w io.Writer) io.WriteCloser {
	return &writer{redactor: r, out: w}
}

type writer struct {
	redactor *Redactor
	out      io.Writer
	pending  []byte
	inKey    bool
	// next is what an earlier line said of those to come, and indent is where that line's text began.
	next   sequel
	indent int
}

func (w *writer) Write(p []byte) (int, error) {
	w.pending = append(w.pending, p...)
	end := bytes.LastIndexByte(w.pending, '\n') + 1
	if len(w.pending)-end > maxLine {
		// Cut between words where possible: secrets seldom hold a space.
		end = len(w.pending)
		if space := bytes.LastIndexByte(w.pending[end-maxLine/2:], ' '); space >= 0 {
			end += space + 1 - maxLine/2
		}
	}
	return len(p), w.flush(end)
}

func (w *writer) Close() error { return w.flush(len(w.pending)) }

func (w *writer) flush(end int) error {
	masked := make([]byte, 0, end)
	for line := range bytes.Lines(w.redactor.maskValues(w.pending[:end])) {
		masked = w.appendLine(masked, line)
	}
	w.pending = slices.Delete(w.pending, 0, end)
	if len(masked) == 0 {
		return nil
	}
	_, err := w.out.Write(masked)
	return err
}

// appendLine also drops the lines of a private key. A truncated key ends at
// the first line that cannot be part of it, so the rest of the log is kept.
func (w *writer) appendLine(out, line []byte) []byte {
	if w.inKey {
		if bytes.Contains(line, []byte("-----END ")) {
			w.inKey = false
			return out
		}
		if w.inKey = keyBody.Match(line); w.inKey {
			return out
		}
	}
	line, w.inKey = maskPrivateKeys(line)
	text := span{skip(line, 0, blank), skipBack(line, len(line), blank|control)}
	if w.next == blockFollows && !text.found() {
		return append(out, line...)
	}
	if secret := w.awaited(line, text); secret.found() {
		return append(append(append(out, line[:secret.start]...), Mask...), line[secret.end:]...)
	}
	out, w.next = appendMasked(out, line)
	w.indent = text.start
	if hasPrefix(line[text.start:], "- ") {
		w.indent = skip(line, text.start+len("-"), blank)
	}
	if text.found() && namesSecretVariable(line[text.start:text.end]) {
		w.next = valueFollows
	}
	return out
}

// awaited returns the part of line that an earlier line announced as a secret. text is line without the space around it.
func (w *writer) awaited(line []byte, text span) span {
	switch {
	case w.next == blockFollows && text.start > w.indent && line[text.start] != '<':
		return text
	case w.next == valueFollows:
		w.next = noSequel
		start := skipValueField(line, text.start)
		if start == 0 {
			return span{}
		}
		if c := at(line, start); c == '|' || c == '>' {
			w.next, w.indent = blockFollows, text.start
		}
		if value, quoted := quotedValue(line, start); quoted && line[text.start] == '"' {
			return value
		}
		return span{start, text.end}
	}
	return span{}
}

// namesSecretVariable reports whether text is the line of YAML or JSON that names a container's secret variable.
func namesSecretVariable(text []byte) bool {
	for _, field := range [...]string{"- name: ", `"name": `} {
		if hasPrefix(text, field) {
			return IsSecret(string(bytes.Trim(text[len(field):], `"',`)))
		}
	}
	return false
}
