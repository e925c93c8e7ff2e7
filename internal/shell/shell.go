// Package shell splits and quotes words as a POSIX shell does, and marks the variables that kops-e2e exports.
package shell

import (
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/kballard/go-shellquote"
)

// Split splits text into words, without expanding anything. Text that was
// saved with CRLF line ends or a byte order mark splits like clean text.
func Split(text string) ([]string, error) {
	return shellquote.Split(strings.NewReplacer("\r\n", "\n", "\ufeff", "").Replace(strings.TrimRight(text, "\r")))
}

// Quote returns word in a form that a shell reads back unchanged.
func Quote(word string) string { return shellescape.Quote(word) }

// Join quotes words and joins them with spaces.
func Join(words []string) string { return shellescape.QuoteCommand(words) }

// Assignment quotes the value of a NAME=VALUE entry.
func Assignment(entry string) string {
	name, value, _ := strings.Cut(entry, "=")
	return name + "=" + Quote(value)
}

// Commands returns a command line for each list of a program's arguments.
func Commands(program string, argLists ...[]string) (lines []string) {
	for _, args := range argLists {
		lines = append(lines, Join(append([]string{program}, args...)))
	}
	return lines
}

// IsTrace reports whether a line is a command that a shell has printed for its -x.
func IsTrace(line string) bool {
	return strings.HasPrefix(line, "+") && strings.HasPrefix(strings.TrimLeft(line, "+"), " ")
}
