package events

import (
	"context"
	"io"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/logs"
)

// batchBytes is how much text the events of one batch may hold, counting 100 bytes for an event itself.
const batchBytes = 64 << 10

// Read calls visit with each event of decoded text, in order. It parses on another goroutine, since judging the
// events takes about as long as finding them.
func Read(ctx context.Context, text io.Reader, visit func(Event)) (err error) {
	full, spare := make(chan []Event, 4), make(chan []Event, 8)
	go func() {
		defer close(full)
		var batch []Event
		size := 0
		p := New(func(e Event) {
			batch = append(batch, e)
			size = size + 100 + len(e.Line.Text)*(1+len(e.More))
			if size < batchBytes {
				return
			}
			full <- batch
			select {
			case batch = <-spare:
			default:
				batch = nil
			}
			size = 0
		})
		err = logs.EachLine(ctx, text, p.Line)
		p.Close()
		full <- batch
	}()
	for batch := range full {
		for _, e := range batch {
			visit(e)
		}
		spare <- batch[:0] // There are never more batches than spare has room for.
	}
	return err
}

// Parse calls visit with each event of a short text that is no file, so its lines have no numbers.
func Parse(text string, visit func(Event)) {
	p := New(visit)
	for line := range strings.Lines(text) {
		p.Line(0, strings.TrimRight(line, "\r\n"))
	}
	p.Close()
}

// FirstRecord returns the first line of text, joined with the lines that continue it. The clouds' SDKs give the
// reason for an error on those.
func FirstRecord(text string) string {
	var all []Event
	Parse(text, func(e Event) { all = append(all, e) })
	record := firstLine(text)
	if len(all) == 0 || all[0].Shape == Panic {
		return record
	}
	for _, line := range all[0].More {
		if !isRule(line.Text) {
			record += " " + strings.TrimSpace(line.Text)
		}
	}
	return record
}
