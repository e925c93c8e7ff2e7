package owner

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// cloudNow is far behind this machine's clock.
func cloudNow() time.Time { return time.Now().Add(-13 * time.Hour) }

func cloudClock(context.Context) (time.Time, error) { return cloudNow(), nil }

func start(t *testing.T, object LockObject) *Use {
	const run = "1"
	t.Helper()
	use, err := StartUse(t.Context(), object, cloudClock, take(run))
	check(t, err)
	return use
}

func TestAClusterIsInUseUntilItsLastCallEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		object := &memory{}
		ctx, cancel := context.WithCancel(t.Context())
		first, err := StartUse(ctx, object, cloudClock, take("1"))
		check(t, err)
		cancel()
		second := start(t, object)
		_, err = UpdateLock(t.Context(), object, extendBy(time.Hour))
		check(t, err)
		check(t, second.End(t.Context(), nil))
		for elapsed := time.Duration(0); elapsed < 10*ValidFor; elapsed += time.Second {
			if !object.lock().InUse(cloudNow()) {
				t.Errorf("it is not in use after %s", elapsed)
				break
			}
			time.Sleep(time.Second)
		}
		check(t, errors.Join(first.Check(t.Context()), first.End(t.Context(), nil)))
		time.Sleep(2 * renewEvery)
		lock := object.lock()
		if lock.InUse(cloudNow()) || lock.Run != "1" || extension(lock) != time.Hour {
			t.Errorf("the calls left %+v", lock)
		}
	})
}

func TestAKilledCallsEntryLapsesByTheCloudsClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		object := &memory{}
		start(t, object).stop()
		time.Sleep(ValidFor - time.Second)
		if !object.lock().InUse(cloudNow()) {
			t.Error("it lapsed early")
		}
		time.Sleep(2 * time.Second)
		if object.lock().InUse(cloudNow()) {
			t.Error("it did not lapse")
		}
		check(t, start(t, object).End(t.Context(), nil))
		if len(object.lock().Calls) > 0 {
			t.Errorf("the next call left the dead entry: %v", object.lock().Calls)
		}
	})
}

func TestRenewalResumesAfterAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		object := &memory{}
		var isDown atomic.Bool
		clock := func(context.Context) (time.Time, error) {
			if isDown.Load() {
				return time.Time{}, errRefused
			}
			return cloudNow(), nil
		}
		use, err := StartUse(t.Context(), object, clock, take("1"))
		check(t, err)
		isDown.Store(true)
		time.Sleep(ValidFor + time.Second)
		during := object.lock().InUse(cloudNow())
		isDown.Store(false)
		time.Sleep(renewEvery)
		after := object.lock().InUse(cloudNow())
		if during || !after {
			t.Errorf("in use during the outage: %t, and after it: %t", during, after)
		}
		check(t, use.End(t.Context(), nil))
	})
}

func TestACallLearnsOfItsLossAndStopsRenewing(t *testing.T) {
	for want, next := range map[string]Lock{
		"another call has deleted it":        {},
		"the run 2 has replaced it":          {RunInfo: RunInfo{Run: "2"}},
		"the janitor has begun to delete it": {RunInfo: RunInfo{Run: "1"}, DeletedBy: "the janitor"},
	} {
		synctest.Test(t, func(t *testing.T) {
			object := &memory{}
			use := start(t, object)
			_, err := UpdateLock(t.Context(), object, func(lock *Lock) error {
				*lock = next
				return nil
			})
			check(t, err)
			time.Sleep(ValidFor + time.Second)
			lost, ok := errors.AsType[*LostError](use.Check(t.Context()))
			if !ok || lost.What != want {
				t.Errorf("got %v, want %q", lost, want)
			}
			if object.writes > 2 || object.lock().InUse(cloudNow()) {
				t.Errorf("%s, and the call went on writing: %+v", want, object.lock())
			}
			check(t, use.End(t.Context(), nil))
			if object.lock().Run != next.Run {
				t.Errorf("%s, and the call left %+v", want, object.lock())
			}
		})
	}
}

func TestAnUnreadableLockIsNoLoss(t *testing.T) {
	use := Use{object: faulty{memory: &memory{}, readErr: errRefused}, run: "1"}
	check(t, use.Check(t.Context()))
}

func TestARefusedCallDoesNotEnter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		object := &memory{data: []byte(`{"run": "1", "deletedBy": "the janitor"}`), version: "old"}
		_, err := StartUse(t.Context(), object, cloudClock, take("2"))
		if !errors.Is(err, errRefused) {
			t.Errorf("another run got %v", err)
		}
		_, err = StartUse(t.Context(), object, cloudClock, take("1"))
		_, isLost := errors.AsType[*LostError](err)
		if !isLost || object.writes > 0 {
			t.Errorf("the run itself got %v, with %d writes", err, object.writes)
		}
	})
}

func TestARunThatCreatedNothingRestoresOnlyItsOwnLock(t *testing.T) {
	kept := Lock{RunInfo: RunInfo{Run: "0"}, Keep: true}
	for name, c := range map[string]struct {
		restore, want Lock
		takenBy       string
	}{
		"an earlier lock": {restore: kept, want: kept},
		"no earlier lock": {},
		"a later run":     {restore: kept, takenBy: "2", want: Lock{RunInfo: RunInfo{Run: "2"}}},
	} {
		synctest.Test(t, func(t *testing.T) {
			object := &memory{}
			use := start(t, object)
			_, err := UpdateLock(t.Context(), object, func(lock *Lock) error {
				lock.Run = cmp.Or(c.takenBy, lock.Run)
				return nil
			})
			check(t, errors.Join(err, use.End(t.Context(), &c.restore)))
			got := object.lock()
			if got.Run != c.want.Run || got.Keep != c.want.Keep || (object.version == "") != (c.want.Run == "") {
				t.Errorf("%s: got %+v in the version %q", name, got, object.version)
			}
		})
	}
}
