package report

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
)

// writeTimeline writes an hour in which each node stops being ready once.
func writeTimeline(t *testing.T, dir string, nodes int, reason string) {
	t.Helper()
	start := time.Date(2026, 8, 1, 14, 0, 0, 0, time.UTC)
	file := timeline.File{Format: timeline.FileFormat, Watched: []timeline.Period{{Start: start, End: start.Add(time.Hour)}}}
	for n := range nodes {
		at := start.Add(30*time.Minute + time.Duration(n)*time.Second/10)
		file.Intervals = append(file.Intervals, timeline.Interval{Kind: timeline.NodeNotReady, Subject: fmt.Sprint("node-", n), Reason: reason, Start: at, End: at.Add(6 * time.Minute)})
	}
	if err := safefile.WriteJSON(filepath.Join(dir, timeline.FileName), file, 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestTheChartStaysSmall(t *testing.T) {
	for nodes, want := range map[int][]string{
		1:    {"left: min(50.00%, 100% - 3px); width: 10.00%", ">14:30<"},
		5000: {">node-6<", ">and 4993 more<", "and 4900 more"},
	} {
		dir := t.TempDir()
		writeTimeline(t, dir, nodes, "")
		data, err := os.ReadFile(invoke(t, dir, nil, "Test").Page())
		if err != nil || len(data) > 50<<10 {
			t.Fatalf("%d nodes give %d bytes: %v", nodes, len(data), err)
		}
		for _, text := range want {
			if !strings.Contains(string(data), text) {
				t.Errorf("the page for %d nodes lacks %s", nodes, text)
			}
		}
	}
}
