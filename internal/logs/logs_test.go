package logs

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	w.Close()
	return out.String()
}

func TestInputThatIsNoLog(t *testing.T) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	file, _ := w.Create("build-log.txt")
	_, _ = io.WriteString(file, "Error: no")
	w.Close()
	for input, want := range map[string]error{
		"": errEmpty, " \r\n\n": errEmpty, "\ufeff": errEmpty, zipped(""): errEmpty,
		archive.String(): errNotText, "\xfd7zXZ\x00\x00\x04": errNotText, "\x7fELF\x02\x01\x01\x00": errNotText, zipped("logs/\x00\x00\x00ustar"): errNotText,
		"a": nil, "\xff\xfea\x00\n\x00": nil, "caf\xe9 \x1b[1m\b": nil,
	} {
		if _, err := Text(strings.NewReader(input)); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", input, err, want)
		}
	}
}

func TestAReadThatFailsIsNotTheEnd(t *testing.T) {
	broken, whole := errors.New("broken"), zipped(strings.Repeat("a line\n", 100))
	for name, input := range map[string]io.Reader{
		"at once":     iotest.ErrReader(broken),
		"later":       io.MultiReader(strings.NewReader("a line\n"), iotest.ErrReader(broken)),
		"a cut gzip":  strings.NewReader(whole[:len(whole)-6]),
		"gzip's head": strings.NewReader(whole[:12]),
	} {
		text, err := Text(input)
		if err == nil {
			err = EachLine(t.Context(), text, func(int, string) {})
		}
		if err == nil || errors.Is(err, errEmpty) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestLinesAreNumberedAsByGrep(t *testing.T) {
	var got []string
	err := EachLine(t.Context(), strings.NewReader("a\r\n\n10%\r99%\nb"), func(number int, line string) { got = append(got, fmt.Sprint(number, " ", line)) })
	if want := []string{"1 a", "2 ", "3 10%", "3 99%", "4 b"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestPlain(t *testing.T) {
	for line, want := range map[string]string{
		"\x1b[1;31mError:\x1b[0m a[0]": "Error: a[0]",
		`\u001b[0mx ^[[Ky \033[?25lz`:  "x y z",
		"cut \x1b[3":                   "cut \x1b[3",
		"“a”\u00a0—b │":                `"a" --b │`,
		`err="no \"x\"\nnext"`:         "err=\"no \"x\"\nnext\"",
	} {
		if got := Plain(line); got != want {
			t.Errorf("%q: got %q", line, got)
		}
	}
}

func FuzzLines(f *testing.F) {
	f.Add("I0801 12:00:00.000000 1 a.go:1] \x1b[1mx\\n\r\n")
	f.Fuzz(func(t *testing.T, log string) {
		text, err := Text(strings.NewReader(log))
		if err != nil {
			return
		}
		_ = EachLine(t.Context(), text, func(_ int, line string) {
			if at := KlogHeader(Plain(line)); strings.ContainsAny(line, "\r\n") || at >= 0 && !isKlogHeader(Plain(line)[at:]) {
				t.Errorf("got %q", line)
			}
		})
	})
}
