package poll

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestTimeOutTellsTheLastRealFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tries := 0
		err := For(t.Context(), time.Minute, time.Second, func(ctx context.Context) error {
			if tries++; tries > 2 {
				<-ctx.Done()
				return ctx.Err()
			}
			return errors.New("still the placeholder")
		})
		if !errors.Is(err, context.DeadlineExceeded) || err.Error() != "gave up after 1m0s: still the placeholder" {
			t.Errorf("got %v", err)
		}
	})
}

func TestPermanentErrorEndsTheWait(t *testing.T) {
	cause := errors.New("cause")
	if err := Until(t.Context(), time.Hour, func(context.Context) error { return Permanent(cause) }); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}
