package events

import (
	"regexp"
	"strings"
)

// The dns gate's error quotes its add-on's log, in lines that are indented further than the one that ends like this.
const quoteEnd = "; its log ends:"

var quotedProgram = regexp.MustCompile(`(\S+)'s pod \S+ `)

// A quoteState tells a quoted program's errors from those of the log's own writer.
type quoteState struct {
	// program is "" outside a quote.
	program string
	indent  int
}

// startAfter reports whether line introduces a quote.
func (q *quoteState) startAfter(line string) bool {
	if !strings.HasSuffix(line, quoteEnd) {
		return false
	}
	match := quotedProgram.FindStringSubmatch(line)
	if match != nil {
		q.program, q.indent = strings.Clone(match[1]), indentOf(line)
	}
	return match != nil
}

func (q *quoteState) endBefore(line string) {
	if q.program != "" && indentOf(line) <= q.indent {
		q.program = ""
	}
}
