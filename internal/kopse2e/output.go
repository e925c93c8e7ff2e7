package kopse2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
)

// A format is the value of --output.
type format string

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "text|json" }

func (f *format) Set(value string) error {
	if value != "text" && value != "json" {
		return errors.New("it must be text or json")
	}
	*f = format(value)
	return nil
}

// print writes value as JSON, or calls text. Main reports a write that failed.
func (f *format) print(w io.Writer, value any, text func(io.Writer)) error {
	if *f == "json" {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
	text(w)
	return nil
}

// jsonString matches a string in JSON.
var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// printForeign is print for what came from a run's files.
func (f *format) printForeign(w io.Writer, value any, text func(io.Writer)) error {
	var out strings.Builder
	if err := f.print(&out, value, text); err != nil {
		return err
	}
	if *f != "json" {
		fmt.Fprint(w, sanitized(out.String()))
		return nil
	}
	// Each string is masked apart, so that a mask never swallows a quote or a comma.
	redactor := redact.New(os.Environ())
	fmt.Fprint(w, withoutControls(jsonString.ReplaceAllStringFunc(out.String(), func(quoted string) string {
		var plain string
		_ = json.Unmarshal([]byte(quoted), &plain) // Neither fails on a string.
		masked, _ := json.Marshal(redactor.String(plain))
		return string(masked)
	})))
	return nil
}

// sanitized makes text from a run's files safe to show.
func sanitized(text string) string { return withoutControls(redact.New(os.Environ()).String(text)) }

// withoutControls escapes what a terminal would act on. The escapes are valid in a JSON string.
func withoutControls(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// oneLine keeps a value from starting a line of its own.
func oneLine(text string) string { return strings.ReplaceAll(text, "\n", `\n`) }

// printList prints the first limit items, and says how many it left out.
func printList[T any](w io.Writer, title string, items []T, limit int, line func(T) string) {
	if len(items) == 0 {
		return
	}
	fmt.Fprintf(w, "%s:\n", title)
	for _, item := range items[:min(len(items), limit)] {
		fmt.Fprintln(w, " ", line(item))
	}
	if len(items) > limit {
		fmt.Fprintf(w, "  and %d more, which -o json lists\n", len(items)-limit)
	}
}

// A checkedWriter keeps the first error, since cobra's help and the text formats ignore errors.
type checkedWriter struct {
	w   io.Writer
	err atomic.Pointer[error]
}

func (c *checkedWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	if err != nil {
		c.err.CompareAndSwap(nil, &err)
	}
	return n, err
}

func (c *checkedWriter) failure() error {
	if err := c.err.Load(); err != nil {
		return *err
	}
	return nil
}
