package progress

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

func TestLinesInCI(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		console := Open(t.Context(), &out, &out, []string{"MY_TOKEN=s3cr3t-value"})
		ctx, _ := step.Begin(step.WithJournal(t.Context(), console.Journal), "Up")
		_, gate := step.Begin(ctx, "nodes")
		for _, detail := range []string{"5 left", "4 left", "3 left", "3 left, error: VcpuLimitExceeded s3cr3t-value"} {
			gate.Waiting(detail)
		}
		time.Sleep(150 * time.Second)
		console.Close()
		for text, want := range map[string]int{"5 left": 1, "4 left": 0, "still running: Up / nodes": 2, "error - VcpuLimit Exceeded [redacted]": 3} {
			if got := strings.Count(out.String(), text); got != want {
				t.Errorf("%q is there %d times, want %d:\n%s", text, got, want, &out)
			}
		}
	})
}

func TestLiveList(t *testing.T) {
	for _, colour := range []bool{false, true} {
		var out strings.Builder
		s := &screen{terminal: &out}
		list := &liveList{screen: s, colour: colour}
		journal := &step.Journal{Display: list.display}
		ctx, _ := step.Begin(step.WithJournal(t.Context(), journal), "Up")
		_ = step.Do(ctx, "get kops", func(ctx context.Context) error {
			step.Meter(ctx, "kops", 50<<20, 100<<20)
			_, gate := step.Begin(ctx, "dns")
			gate.Waiting("for \x1b[2J\n" + strings.Repeat("x", 200))
			list.refresh(journal.Spans())
			return nil
		})
		drawn := out.String()
		if !strings.Contains(drawn, "[============            ] 50 of 100") || strings.Count(drawn, "\n") != 3 ||
			strings.Contains(drawn, "\x1b[2J") || strings.Contains(drawn, strings.Repeat("x", 60)) || strings.Contains(drawn, "\x1b[36m") != colour {
			t.Errorf("colour %t: drew %q", colour, drawn)
		}
		_, _ = s.above(&out).Write([]byte("a line\n"))
		if got := strings.TrimPrefix(out.String(), drawn); got != "\r\x1b[3A\x1b[Ja line\n" {
			t.Errorf("then wrote %q", got)
		}
	}
}
