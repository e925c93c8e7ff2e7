package progress

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

func TestLinesInCI(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		console := Open(t.Context(), &out, &out, []string{"MY_TOKEN=s3cr3t-value"})
		ctx, _ := step.Begin(step.WithTrace(t.Context(), console.Trace), "Up")
		_, gate := step.Begin(ctx, "nodes")
		for _, detail := range []string{"5 left", "4 left", "3 left", "3 left, error: VcpuLimitExceeded s3cr3t-value"} {
			gate.Waiting(detail)
		}
		time.Sleep(150 * time.Second)
		console.Close()
		for text, want := range map[string]int{"5 left": 1, "4 left": 0, "still running: Up / nodes": 2, "error: VcpuLimitExceeded [redacted]": 1} {
			if got := strings.Count(out.String(), text); got != want {
				t.Errorf("%q is there %d times, want %d:\n%s", text, got, want, &out)
			}
		}
	})
}

func TestLiveList(t *testing.T) {
	for _, colour := range []bool{false, true} {
		var out strings.Builder
		s := &screen{queue: proc.NewQueue(&out)}
		list := &liveList{screen: s, colour: colour}
		trace := &step.Trace{Display: list.display}
		ctx, _ := step.Begin(step.WithTrace(t.Context(), trace), "Up")
		_ = step.Do(ctx, "get kops", func(ctx context.Context) error {
			step.Meter(ctx, "kops", 50<<20, 100<<20)
			_, gate := step.Begin(ctx, "dns")
			gate.Waiting("for \x1b[2J\n" + strings.Repeat("x", 200))
			list.refresh(trace.Spans())
			return nil
		})
		s.queue.Flush(ctx, time.Hour)
		drawn := out.String()
		if !strings.Contains(drawn, "[============            ] 50 of 100") || strings.Count(drawn, "\n") != 3 ||
			strings.Contains(drawn, "\x1b[2J") || strings.Contains(drawn, strings.Repeat("x", 60)) || strings.Contains(drawn, "\x1b[36m") != colour {
			t.Errorf("colour %t: drew %q", colour, drawn)
		}
		_, _ = s.above(s.queue).Write([]byte("a line\n"))
		s.queue.Flush(ctx, time.Hour)
		if got := strings.TrimPrefix(out.String(), drawn); got != "\r\x1b[3A\x1b[Ja line\n" {
			t.Errorf("then wrote %q", got)
		}
	}
}

// A stoppedTerminal blocks writes until resumed is closed, as a terminal does after Ctrl-S.
type stoppedTerminal struct {
	out     strings.Builder
	resumed chan struct{}
}

func (s *stoppedTerminal) Write(p []byte) (int, error) {
	<-s.resumed
	return s.out.Write(p)
}

func TestStoppedTerminalCollectsNoFrames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		terminal := &stoppedTerminal{resumed: make(chan struct{})}
		s := &screen{queue: proc.NewQueue(terminal)}
		for _, frame := range []string{"1s", "2s", "3s"} {
			s.draw([]string{frame})
		}
		_, _ = s.above(s.queue).Write([]byte("a line\n"))
		s.setPaused(true)
		close(terminal.resumed)
		if synctest.Wait(); terminal.out.String() != "1s\n\r\x1b[1A\x1b[Ja line\n" {
			t.Errorf("wrote %q", terminal.out.String())
		}
	})
}

func TestPauseWaitsOnlyBrieflyForQueuedOutput(t *testing.T) {
	for stopped, queued := range map[time.Duration]int{briefWait / 2: 0, time.Hour: len("a line\n")} {
		synctest.Test(t, func(t *testing.T) {
			terminal := &stoppedTerminal{resumed: make(chan struct{})}
			console := &Console{streams: newStreams(terminal, terminal), screen: &screen{}}
			_, _ = console.streams.stderr.Write([]byte("a line\n"))
			time.AfterFunc(stopped, func() { close(terminal.resumed) })
			if console.Pause(); console.streams.stderr.Queued() != queued {
				t.Errorf("stopped for %s: %d bytes are queued", stopped, console.streams.stderr.Queued())
			}
			time.Sleep(stopped)
		})
	}
}
