package progress

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/term"
)

// A screen keeps a block of lines at the foot of a terminal while other output scrolls above it.
type screen struct {
	terminal io.Writer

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
		fmt.Fprintf(s.terminal, "\r\x1b[%dA\x1b[J", len(s.drawn))
		s.drawn = nil
	}
}

// draw replaces the block. Its lines must fit the width.
func (s *screen) draw(lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.paused || slices.Equal(lines, s.drawn) {
		return
	}
	s.erase()
	if s.drawn = lines; len(lines) > 0 {
		fmt.Fprintln(s.terminal, strings.Join(lines, "\n"))
	}
}

func (s *screen) setPaused(paused bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erase()
	s.paused = paused
}

// above returns a writer to out that never fails: a closed pipe must not stop a clean-up.
func (s *screen) above(out io.Writer) io.Writer { return aboveWriter{s, out} }

type aboveWriter struct {
	screen *screen
	out    io.Writer
}

func (w aboveWriter) Write(p []byte) (int, error) {
	w.screen.mu.Lock()
	defer w.screen.mu.Unlock()
	w.screen.erase()
	_, _ = w.out.Write(p)
	return len(p), nil
}
