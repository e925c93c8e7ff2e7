package redact

import (
	"bytes"
	"io"
	"slices"
)

const (
	// maxLine bounds what is held back while the end of a line is awaited.
	maxLine = 1 << 20
	// margin is how much of a longer line is searched on each side of a cut, so that the cut hides no secret.
	margin = 16 * Overlap
)

// Writer returns a writer that passes whole, masked lines to w. Close passes on
// an unfinished last line and leaves w open. It is not safe for concurrent use.
func (r *Redactor) Writer(w io.Writer) io.WriteCloser {
	return &writer{known: r.known, out: w}
}

// JSONWriter is a Writer that keeps JSON valid: it masks only inside strings, and whole numbers. A line that is not JSON is masked as text.
func (r *Redactor) JSONWriter(w io.Writer) io.WriteCloser {
	return &writer{known: r.known, out: w, lexer: &jsonLexer{}}
}

// XMLWriter is a Writer that keeps XML valid: it masks only in text and in attributes' values, and reads their entities.
func (r *Redactor) XMLWriter(w io.Writer) io.WriteCloser {
	return &writer{known: r.known, out: w, lexer: &xmlLexer{}, decodes: true}
}

type writer struct {
	known *valueSet
	out   io.Writer
	// lexer and roles are nil for plain text.
	lexer lexer
	roles []role
	// decodes is set if the text has XML's entities.
	decodes bool
	decoded decodedText

	finder finder
	// pending[:written] has been passed on, and is kept as the context of the rest of its line.
	pending []byte
	written int
	masked  []byte
}

func (w *writer) Write(p []byte) (int, error) {
	for part := range slices.Chunk(p, maxLine) {
		if err := w.write(part); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (w *writer) write(p []byte) error {
	before := len(w.pending)
	w.pending = append(w.pending, p...)
	if w.lexer != nil {
		w.roles = w.lexer.appendRoles(w.roles, w.pending)
	}
	if newline := bytes.LastIndexByte(p, '\n'); newline >= 0 {
		end := before + newline + 1
		last := bytes.LastIndexByte(w.pending[:end-1], '\n') + 1
		if last >= w.written && awaitsName(w.pending[last:end]) {
			end = last
		}
		if err := w.flush(end); err != nil {
			return err
		}
	}
	if len(w.pending) > maxLine {
		return w.flushPartOfLine()
	}
	return nil
}

func (w *writer) Close() error { return w.flush(len(w.pending)) }

func (w *writer) flush(end int) error {
	err := w.pass(w.find(end), end)
	w.discard(end)
	return err
}

// flushPartOfLine passes on most of a line that is too long to hold.
func (w *writer) flushPartOfLine() error {
	atStart := w.finder.carried
	hits := w.find(len(w.pending))
	w.finder.carried = atStart
	cut := len(w.pending) - margin
	for _, h := range hits {
		if h.start < cut && cut < h.end {
			cut = min(h.end, len(w.pending)-Overlap)
		}
	}
	for cut < len(w.roles) && (w.roles[cut] == tail || w.roles[cut] == number) {
		cut++
	}
	err := w.pass(hits, cut)
	w.discard(cut - margin)
	return err
}

// find returns the hits in pending[:end].
func (w *writer) find(end int) []hit {
	text := w.pending[:end]
	if !w.decodes || bytes.IndexByte(text, '&') < 0 {
		return w.finder.find(text, w.roles, w.known)
	}
	w.decoded.decode(text, w.roles)
	hits := w.finder.find(w.decoded.text, w.decoded.roles, w.known)
	for i, h := range hits {
		hits[i].span = span{w.decoded.source(h.start), w.decoded.source(h.end)}
	}
	return hits
}

// pass writes pending up to end, with the hits masked.
func (w *writer) pass(hits []hit, end int) error {
	out, copied := w.masked[:0], w.written
	for _, h := range hits {
		if w.roles != nil {
			h.span = widen(w.roles, h.span)
		}
		h.span = span{max(h.start, copied), min(h.end, end)}
		if !h.found() {
			continue
		}
		out = append(out, w.pending[copied:h.start]...)
		out, copied = w.appendMask(out, h), h.end
	}
	w.masked, w.written = append(out, w.pending[copied:end]...), end
	if len(w.masked) == 0 {
		return nil
	}
	_, err := w.out.Write(w.masked)
	return err
}

func (w *writer) appendMask(out []byte, h hit) []byte {
	switch {
	case w.roles != nil:
		return appendMaskedParts(out, w.pending, w.roles, h)
	case h.silent:
		return out
	}
	return append(out, Mask...)
}

// discard forgets the first n pending bytes.
func (w *writer) discard(n int) {
	w.pending, w.written = slices.Delete(w.pending, 0, n), w.written-n
	if w.roles != nil {
		w.roles = slices.Delete(w.roles, 0, n)
	}
}
