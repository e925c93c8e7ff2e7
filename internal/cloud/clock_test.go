package cloud

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

// A fakeCloud answers with a time that differs from this machine's by offset.
type fakeCloud struct {
	offset time.Duration
	err    error
	asked  int
}

func (c *fakeCloud) ask(context.Context) (http.Header, error) {
	c.asked++
	return http.Header{"Date": {time.Now().Add(c.offset).UTC().Format(http.TimeFormat)}}, c.err
}

func TestTheCloudsTimeIsReadAgainAfterAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var clock Clock
		cloud := &fakeCloud{}
		for _, c := range []struct {
			pause, offset time.Duration
			asked         int
		}{
			{0, -13 * time.Hour, 1},
			{readAgainAfter, -13 * time.Hour, 1},
			// The machine has slept for an hour.
			{time.Second, -12 * time.Hour, 2},
		} {
			time.Sleep(c.pause)
			cloud.offset = c.offset
			now, err := clock.Now(t.Context(), cloud.ask)
			if err != nil || time.Until(now) != c.offset || cloud.asked != c.asked {
				t.Errorf("%+v: the offset is %s after %d calls: %v", c, time.Until(now), cloud.asked, err)
			}
		}
	})
}

func TestARefusalTellsTheTimeToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := &fakeCloud{offset: time.Hour, err: errors.New("denied")}
		now, err := new(Clock).Now(t.Context(), cloud.ask)
		if err != nil || time.Until(now) != time.Hour {
			t.Errorf("got %s, %v", now, err)
		}
	})
}

func TestWithoutADateOnlyAnEarlierAnswerTellsTheTime(t *testing.T) {
	for name, c := range map[string]struct {
		header http.Header
		err    error
	}{
		"no answer":  {nil, errors.New("timeout")},
		"no date":    {http.Header{}, nil},
		"a bad date": {http.Header{"Date": {"noon"}}, nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			var clock Clock
			failing := func(context.Context) (http.Header, error) { return c.header, c.err }
			now, err := clock.Now(t.Context(), failing)
			if !now.IsZero() || err == nil || c.err != nil && !errors.Is(err, c.err) {
				t.Errorf("%s: got %s, %v", name, now, err)
			}

			_, err = clock.Now(t.Context(), (&fakeCloud{offset: time.Hour}).ask)
			if err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Minute)
			now, err = clock.Now(t.Context(), failing)
			if err != nil || time.Until(now) != time.Hour {
				t.Errorf("%s, after an answer: got %s, %v", name, now, err)
			}
		})
	}
}
