package script

import (
	"slices"
	"strings"
	"sync"

	"github.com/kubetest2kops/kubetest2-kops/internal/logs"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
)

const (
	// keptLines has room for the commands that a shell traces in its exit trap.
	keptLines, longestLine = 200, 1000
	// lastWords is how many lines, besides traced commands, the end of a script's output has.
	lastWords = 8
)

// A Tail keeps the end of what a script has written itself. It takes whole lines, and is safe for concurrent use.
type Tail struct {
	// IsOwn reports whether the present output is the script's, and not a call's.
	IsOwn func() bool

	mu    sync.Mutex
	lines []string
}

func (t *Tail) Write(data []byte) (int, error) {
	if !t.IsOwn() {
		return len(data), nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for line := range strings.Lines(string(data)) {
		line = strings.TrimRight(logs.WithoutColour(line[:min(len(line), longestLine)]), " \t\r\n")
		if line != "" {
			t.lines = append(t.lines, strings.ToValidUTF8(strings.Clone(line), ""))
		}
	}
	t.lines = t.lines[max(0, len(t.lines)-keptLines):]
	return len(data), nil
}

// Reset forgets the lines so far, since the script has got past them.
func (t *Tail) Reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lines = nil
}

// End returns the last few lines that the script printed, with the traced commands among them.
func (t *Tail) End() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	words := 0
	for i, line := range slices.Backward(t.lines) {
		if !shell.IsTrace(line) {
			words++
		}
		if words > lastWords {
			return slices.Clone(t.lines[i+1:])
		}
	}
	return slices.Clone(t.lines)
}
