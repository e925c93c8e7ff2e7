package progress

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
)

// A screen keeps a block of lines at the foot of a terminal while other output scrolls above it.
type screen struct {
	// terminal is only asked for its size. Writes go to its queue, so none blocks while mu is held.
	terminal io.Writer
	queue    *proc.Queue

	mu     sync.Mutex
	drawn  []string
	paused bool
}

func (s *screen) size() (width, height int) {
	if file, ok := s.terminal.(*os.File); ok {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil && width > 0 && height > 0 {
			return width, height
		}
	}
	return 80, 24
}

func (s *screen) erase() {
	if len(s.drawn) > 0 {
		fmt.Fprintf(s.queue, "\r\x1b[%dA\x1b[J", len(s.drawn))
		s.drawn = nil
	}
}

// draw replaces the block. Its lines must fit the width. It skips the frame if the terminal still has queued output.
func (s *screen) draw(lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.paused || s.queue.Queued() > 0 || slices.Equal(lines, s.drawn) {
		return
	}
	s.erase()
	s.drawn = lines
	if len(lines) > 0 {
		fmt.Fprintln(s.queue, strings.Join(lines, "\n"))
	}
}

func (s *screen) setPaused(paused bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erase()
	s.paused = paused
}

// above returns a writer to out that never blocks and never fails.
func (s *screen) above(out *proc.Queue) io.Writer { return aboveWriter{s, out} }

type aboveWriter struct {
	screen *screen
	out    *proc.Queue
}

func (w aboveWriter) Write(p []byte) (int, error) {
	w.screen.mu.Lock()
	defer w.screen.mu.Unlock()
	w.screen.erase()
	return w.out.Write(p)
}
