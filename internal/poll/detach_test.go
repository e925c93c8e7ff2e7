package poll

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestRun(t *testing.T) {
	own := errors.New("its own error")
	for takes, want := range map[time.Duration]error{time.Second: own, 65 * time.Second: own, time.Hour: context.DeadlineExceeded} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			err := Detach(ctx, 10*time.Second, func(context.Context) error {
				time.Sleep(takes)
				return own
			})
			if !errors.Is(err, want) {
				t.Errorf("work of %s: got %v, want %v", takes, err, want)
			}
			time.Sleep(takes)
		})
	}
}
