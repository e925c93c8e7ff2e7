package record

import (
	"testing"
	"time"
)

func TestAnEarlierCallDoesNotUndoAnExtension(t *testing.T) {
	s, ctx := open(t), t.Context()
	earlier := runOf("a", "1")
	earlier.RunInfo.Expires = time.Now()
	extended := earlier
	extended.RunInfo.Expires = earlier.RunInfo.Expires.Add(time.Hour)
	extended.Kept = true
	check(t, s.Save(ctx, earlier))
	check(t, s.Save(ctx, extended))
	earlier.SSHUser = "ubuntu"
	check(t, s.Save(ctx, earlier))
	for _, got := range append(s.copies(), s.Load("c")) {
		if !got.Kept || !got.RunInfo.Expires.Equal(extended.RunInfo.Expires) || got.SSHUser != "ubuntu" {
			t.Errorf("got %+v", got)
		}
	}

	check(t, s.End(ctx, earlier))
	check(t, s.Save(ctx, runOf("a", "2")))
	check(t, s.Save(ctx, extended))
	next := s.Load("c")
	if next.RunInfo.Run != "2" || next.Kept || !next.RunInfo.Expires.IsZero() {
		t.Errorf("the next run has the extension: %+v", next)
	}
}

func TestAnEndedRunIsNoLongerKept(t *testing.T) {
	s, r := open(t), runOf("a", "1")
	r.Kept = true
	check(t, s.Save(t.Context(), r))
	check(t, s.End(t.Context(), r))
	ended := s.Run(r.Key, "c")
	if ended.Kept {
		t.Errorf("the copy of the run would never be pruned: %+v", ended)
	}
}
