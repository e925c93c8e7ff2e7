package redact

import (
	"bytes"
	"io"
	"regexp"
	"slices"
)

// maxLine bounds what is held back while the end of a line is awaited.
const maxLine = 1 << 20

var (
	keyBegin      = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----.*`)
	variableValue = regexp.MustCompile(`^(\s*value: ).*`)
	// keyBody is a line of a PEM block, which a logger may have put a prefix on.
	keyBody = regexp.MustCompile(`[A-Za-z0-9+/=]{16,}\s*$|^\s*[A-Za-z0-9+/=]*\s*$|Proc-Type:|DEK-Info:`)
)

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
	// afterSecretName is set after the line that names a container's secret variable.
	afterSecretName bool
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
	var masked []byte
	for line := range bytes.Lines(w.pending[:end]) {
		masked = append(masked, w.mask(line)...)
	}
	w.pending = slices.Delete(w.pending, 0, end)
	if len(masked) == 0 {
		return nil
	}
	_, err := w.out.Write(masked)
	return err
}

// mask also drops the lines of a private key. A key that was cut short ends at
// the first line that cannot be part of it, so the rest of the log is kept.
func (w *writer) mask(line []byte) []byte {
	if w.inKey {
		if bytes.Contains(line, []byte("-----END ")) {
			w.inKey = false
			return nil
		}
		if w.inKey = keyBody.Match(line); w.inKey {
			return nil
		}
	}
	line = w.redactor.line(line)
	if w.afterSecretName {
		line = variableValue.ReplaceAll(line, []byte("${1}"+Mask))
	}
	name, isName := bytes.CutPrefix(bytes.TrimSpace(line), []byte("- name: "))
	w.afterSecretName = isName && IsSecret(string(name))
	if bytes.Contains(line, []byte("PRIVATE KEY-----")) && keyBegin.Match(line) {
		w.inKey = true
		return keyBegin.ReplaceAll(line, []byte(Mask))
	}
	return line
}
