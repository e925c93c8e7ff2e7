// Package redact keeps secrets out of logs and artifacts.
package redact

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
)

// Mask replaces a secret.
const Mask = "[redacted]"

// minSecret keeps values such as "true" from being masked wherever they occur.
const minSecret = 6

// A Redactor masks known values, anything with the shape of a key or a token,
// and what is assigned to a name such as "password". It is safe for concurrent use.
type Redactor struct {
	values [][]byte
}

// New returns a Redactor for the secrets among env's NAME=VALUE entries and for
// the given values, plain, escaped for a quoted string or in base64.
func New(env []string, values ...string) *Redactor {
	values = slices.Clone(values)
	for _, entry := range env {
		if name, value, _ := strings.Cut(entry, "="); IsSecret(name) {
			values = append(values, value)
		}
	}
	r := &Redactor{}
	for _, value := range values {
		// Output is masked a line at a time, so each line of a value is a secret.
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= minSecret {
				r.values = append(r.values, []byte(line))
				if quoted := strconv.Quote(line); len(quoted) > len(line)+2 {
					r.values = append(r.values, []byte(quoted[1:len(quoted)-1]))
				}
			}
		}
		if len(value) >= minSecret {
			r.values = append(r.values, base64.StdEncoding.AppendEncode(nil, []byte(value)))
		}
	}
	// Longest first, so that no secret is left half visible by one that it contains.
	slices.SortFunc(r.values, func(a, b []byte) int { return len(b) - len(a) })
	return r
}

// String returns text with its secrets masked.
func (r *Redactor) String(text string) string {
	var out strings.Builder
	w := r.Writer(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

// maskValues masks the known values in text, which it does not change.
func (r *Redactor) maskValues(text []byte) []byte {
	for _, value := range r.values {
		if bytes.Contains(text, value) {
			text = bytes.ReplaceAll(text, value, []byte(Mask))
		}
	}
	return text
}
