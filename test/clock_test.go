package test

import (
	"net/http"
	"testing"
	"time"
)

// These scenarios are about a machine whose clock differs from the cloud's.

// fastMachine is the shift of the clouds' clock that leaves this machine's 13 hours ahead.
const fastMachine = -13 * time.Hour

func TestShiftedClockDatesEveryAnswer(t *testing.T) {
	scenario(t, withGoogle(t, withBucket("team")), func(w *world) {
		w.ShiftClock(13 * time.Hour)
		for _, url := range []string{
			"https://team.s3.amazonaws.com/",
			"https://team.s3.amazonaws.com/missing",
			"https://storage.googleapis.com/storage/v1/b/missing",
			"https://compute.googleapis.com/unknown",
		} {
			date := w.start("curl", "-sS", "-o", "/dev/null", "-w", "%header{date}", url).passes().output()
			if ahead := time.Until(must(http.ParseTime(date))(w)); ahead.Round(time.Hour) != 13*time.Hour {
				w.Errorf("the answer of %s is %s ahead, want 13 hours", url, ahead)
			}
		}
	})
}

func TestAgesComeFromTheCloudsClock(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		try := w.trials()

		try("a fast janitor", func(w *world) {
			w.ShiftClock(fastMachine)
			cluster := w.oneMachine(w.tagsOfJobA())
			w.janitorDeletes()
			w.expectSame(cluster)
		})
		try("a fast Up of another job", func(w *world) {
			w.ShiftClock(fastMachine)
			cluster := w.oneMachine(w.tagsOfJobA())
			w.briefUp(jobB, onShared("--up")).failsBy("name-taken")
			w.expectSame(cluster)
		})
		try("a slow Up and a slow janitor", func(w *world) {
			w.ShiftClock(13 * time.Hour)
			w.briefUp(jobA, onShared("--up")).fails()
			w.expectCount("bucket", 2)
			w.janitorDeletes()
			w.expectCount("bucket", 2)

			w.ShiftClock(26 * time.Hour)
			w.janitorDeletes()
			w.expectClean()
		})
	})
}

func TestAgesComeFromTheCloudsClockOnGCE(t *testing.T) {
	gceScenario(t, noBoot(), func(w *world) {
		w.ShiftClock(fastMachine)
		w.callAs(jobA, gceUnbooted("--up", gceArgs+" --node-count=1")).passes()
		cluster := w.added()
		w.gceJanitor("--yes").exits(0)
		w.expectSame(cluster)

		// It is now 13 hours later.
		w.ShiftClock(0)
		w.gceJanitor("--yes").exits(0)
		w.expectClean()
	})
}
