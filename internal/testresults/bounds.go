package testresults

import (
	"fmt"
	"io"
	"strings"
)

const (
	// maxText bounds what is kept of a name or a message.
	maxText = 16 << 10
	// maxKept bounds what is kept of all of a call's reports. Messages may use only the first quarter.
	maxKept = 32 << 20
	// entrySize is about what a test or a suite costs besides its text.
	entrySize = 128
)

func bounded(text string) string { return strings.Clone(text[:min(len(text), maxText)]) }

// A budget counts the memory that results take.
type budget struct{ spent int }

func (b *budget) spend(text int) error {
	b.spent += entrySize + text
	if b.spent > maxKept {
		return fmt.Errorf("the reports list too many tests: their names take over %d MiB", maxKept>>20)
	}
	return nil
}

// keep appends test to tests, unless it is a part of the suite's setup that went well.
func (b *budget) keep(tests *[]Test, test Test) error {
	if test.Setup && !test.Outcome.failed() {
		return nil
	}
	if b.spent > maxKept/4 {
		test.Message = ""
	}
	// Each may be a slice of a longer text.
	test.Message = strings.Clone(test.Message)
	test.Place = strings.Clone(test.Place)
	*tests = append(*tests, test)
	return b.spend(len(test.Name) + len(test.class) + len(test.Message) + len(test.Place))
}

// shortStrings passes JSON on, and drops what each string has beyond about maxText bytes.
type shortStrings struct {
	in io.Reader
	// length counts the bytes of the open string, with its quote. It is 0 outside a string.
	length int
	// escape counts the bytes of an escape sequence that are still to come. It is -1 just after the backslash.
	escape   int
	dropping bool
}

func (s *shortStrings) Read(p []byte) (kept int, err error) {
	for kept == 0 && err == nil && len(p) > 0 {
		var n int
		n, err = s.in.Read(p)
		for _, c := range p[:n] {
			if s.keeps(c) {
				p[kept] = c
				kept++
			}
		}
	}
	return kept, err
}

func (s *shortStrings) keeps(c byte) bool {
	switch {
	case s.length == 0 && c != '"':
		return true
	case s.escape < 0 && c == 'u':
		s.escape = 4
	case s.escape != 0:
		s.escape = max(0, s.escape-1)
	case s.length > 0 && c == '"':
		*s = shortStrings{in: s.in}
		return true
	default:
		s.dropping = s.length > maxText
		if c == '\\' {
			s.escape = -1
		}
	}
	s.length++
	return !s.dropping
}
