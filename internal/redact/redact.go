// Package redact keeps secrets out of logs and artifacts.
package redact

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
)

// Mask stands in for a secret.
const Mask = "[redacted]"

// minSecret keeps values such as "true" from being masked wherever they occur.
const minSecret = 6

var (
	secretName = regexp.MustCompile(`(?i)SECRET|TOKEN|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|(^|_)(API)?KEY($|_ID$)|(^|_)(AUTH|PASS|PAT)$`)
	// pointerName matches variables that say where a secret is, not what it is.
	pointerName = regexp.MustCompile(`(?i)_(FILE|PATH|DIR|UR[IL]|NAME|APPLICATION_CREDENTIALS)$`)
)

// shape is a secret that is known by its form. The pattern's two groups are
// kept, before and after the mask. It is tried only on lines that hold a hint.
type shape struct {
	hints   []string
	pattern *regexp.Regexp
}

var shapes = []shape{
	{[]string{"private key-"}, regexp.MustCompile(`()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----()`)},
	{[]string{"eyj"}, regexp.MustCompile(`()eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*()`)},
	{[]string{"akia", "asia"}, regexp.MustCompile(`()\b(?:AKIA|ASIA)[A-Z0-9]{16}\b()`)},
	{[]string{"bearer ", "authorization"}, regexp.MustCompile(`(?i)(bearer |authorization: basic )[\w.~+/=-]{16,}()`)},
	{[]string{"@"}, regexp.MustCompile(`(://[^/\s:@]+:)[^/\s@]+(@)`)},
	{[]string{"signature=", "sig="}, regexp.MustCompile(`(?i)([?&](?:x-amz-|x-goog-)?sig(?:nature)?=)[^&\s"']+()`)},
	{
		[]string{"passw", "secret", "token", "key"},
		regexp.MustCompile(`(?i)((?:passw(?:or)?d|secret|token|(?:secret|access|api|private)[_-]?key|key-data|privateMaterial)\\?["']?(?:: ?|=)\\?["']?)[\w+][\w+/=.~!@#%^*-]{7,}()`),
	},
}

// IsSecret reports whether an environment variable of this name holds a secret.
func IsSecret(name string) bool {
	return secretName.MatchString(name) && !pointerName.MatchString(name)
}

// A Redactor masks known values, and anything with the shape of a key or a
// token. It is safe for concurrent use.
type Redactor struct {
	values [][]byte
}

// New returns a Redactor for the secrets among env's NAME=VALUE entries and for
// the given values, plain or in base64.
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

func (r *Redactor) line(line []byte) []byte {
	for _, value := range r.values {
		if bytes.Contains(line, value) {
			line = bytes.ReplaceAll(line, value, []byte(Mask))
		}
	}
	lower := string(bytes.ToLower(line))
	for _, s := range shapes {
		if slices.ContainsFunc(s.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
			line = s.pattern.ReplaceAll(line, []byte("${1}"+Mask+"${2}"))
		}
	}
	return line
}
