package step

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/klog/v2"
)

const (
	meterEvery = 15 * time.Second
	barWidth   = 24
)

// Meter shows how far a transfer is: as a bar where the trace has a display,
// else as a line now and then. Total is negative if unknown.
func Meter(ctx context.Context, name string, done, total int64) {
	s := scopeOf(ctx)
	amount := fmt.Sprintf("%d MB", done>>20)
	if total > 0 {
		amount = fmt.Sprintf("%d of %d MB", done>>20, total>>20)
	}
	if s.trace.Display != nil {
		filled := int(barWidth * min(done, total) / max(total, 1))
		filled = max(filled, 0)
		s.trace.Display(s.path, fmt.Sprintf("[%s%s] %s %s", strings.Repeat("=", filled), strings.Repeat(" ", barWidth-filled), amount, name))
		return
	}
	last, seen := s.trace.metered.LoadOrStore(name, time.Now())
	if at, _ := last.(time.Time); seen && time.Since(at) >= meterEvery {
		s.trace.metered.Store(name, time.Now())
		klog.Infof("downloading %s: %s", name, amount)
	}
}
