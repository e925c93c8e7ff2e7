// Package redact keeps secrets out of logs and artifacts. The process has one set of known values: whoever learns a
// secret adds it, and from then on every Redactor and every open writer masks it.
package redact

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

// Mask replaces a secret.
const Mask = "[redacted]"

// process holds the values that this process has learned.
var process valueSet

// A Redactor masks known values, anything with the shape of a key or a token,
// and what is assigned to a name such as "password". It is safe for concurrent use.
type Redactor struct {
	known *valueSet
}

// New adds the secrets among env's NAME=VALUE entries to the known values, and returns a Redactor.
func New(env []string) *Redactor {
	process.addVariables(env)
	return &Redactor{known: &process}
}

// Add makes secrets known. Each is masked from then on: plain, escaped or in base64.
func Add(values ...string) {
	for _, value := range values {
		process.add(value)
	}
}

// String returns text with its secrets masked.
func (r *Redactor) String(text string) string {
	var out strings.Builder
	w := r.Writer(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

// Overwrite replaces each byte of the secrets in text with a star, for a format that records lengths.
func (r *Redactor) Overwrite(text []byte) {
	var f finder
	for _, h := range f.find(text, nil, r.known) {
		for h.start > 0 && !utf8.RuneStart(text[h.start]) {
			h.start--
		}
		for !utf8.RuneStart(at(text, h.end)) {
			h.end++
		}
		copy(text[h.start:], bytes.Repeat([]byte("*"), h.end-h.start))
	}
}

// HoldsKnown reports whether data, which may be binary, holds a known value. To search a stream, let its parts overlap by Overlap.
func (r *Redactor) HoldsKnown(data []byte) bool { return len(r.known.find(data, nil)) > 0 }

// Known returns the number of known values, which only grows.
func (r *Redactor) Known() int {
	r.known.mu.RLock()
	defer r.known.mu.RUnlock()
	return len(r.known.added)
}
