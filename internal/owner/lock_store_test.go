package owner

import (
	"context"
	"errors"
	"io/fs"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

type memory struct {
	mu      sync.Mutex
	data    []byte
	version string
	writes  int
	// loseAnswer makes the next write succeed but report a conflict, as a retry after a lost response would.
	loseAnswer bool
}

func (m *memory) Read(context.Context) ([]byte, string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.version == "" {
		return nil, "", fs.ErrNotExist
	}
	return m.data, m.version, nil
}

func (m *memory) Write(_ context.Context, data []byte, version string) (string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if version != m.version {
		return "", ErrConflict
	}
	m.writes++
	if m.data, m.version = data, strconv.Itoa(m.writes); m.loseAnswer {
		m.loseAnswer = false
		return "", ErrConflict
	}
	return m.version, nil
}

func (m *memory) Delete(context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.data = nil
	m.version = ""
	return nil
}

func (m *memory) lock() Lock {
	m.mu.Lock()
	defer m.mu.Unlock()
	return ParseLock(m.data)
}

// slow lets other calls write between a call's read and its write.
type slow struct{ *memory }

func (s slow) Write(ctx context.Context, data []byte, version string) (string, error) {
	time.Sleep(10 * time.Millisecond)
	return s.memory.Write(ctx, data, version)
}

// faulty fails with each of its errors that is set.
type faulty struct {
	*memory
	readErr, writeErr error
}

func (f faulty) Read(ctx context.Context) ([]byte, string, error) {
	if f.readErr != nil {
		return nil, "", f.readErr
	}
	return f.memory.Read(ctx)
}

func (f faulty) Write(ctx context.Context, data []byte, version string) (string, error) {
	if f.writeErr != nil {
		return "", f.writeErr
	}
	return f.memory.Write(ctx, data, version)
}

var errRefused = errors.New("refused")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// take gives a lock to a run, unless another has it.
func take(run string) func(*Lock) error {
	return func(lock *Lock) error {
		if lock.Run != "" && lock.Run != run {
			return errRefused
		}
		lock.Run = run
		return nil
	}
}

func extendBy(d time.Duration) func(*Lock) error {
	return func(lock *Lock) error {
		lock.Run = "1"
		lock.Expires = lock.Expires.Add(d)
		return nil
	}
}

func extension(lock Lock) time.Duration { return lock.Expires.Sub(time.Time{}) }

func TestOneOfManyWins(t *testing.T) {
	for name, object := range map[string]*memory{
		"free": {}, "a lost answer": {loseAnswer: true}, "garbage": {data: []byte("{"), version: "old"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var won, refused atomic.Int32
			var wg sync.WaitGroup
			for i := range 5 {
				wg.Go(func() {
					_, err := UpdateLock(t.Context(), slow{object}, take(strconv.Itoa(i)))
					if errors.Is(err, errRefused) {
						refused.Add(1)
					} else if err == nil {
						won.Add(1)
					}
				})
			}
			wg.Wait()
			if won.Load() != 1 || refused.Load() != 4 || object.writes != 1 {
				t.Errorf("%s: %d won, %d were refused, with %d writes", name, won.Load(), refused.Load(), object.writes)
			}
		})
	}
}

func TestConcurrentChangesAllCount(t *testing.T) {
	for name, hours := range map[string][]int{"different changes": {1, 2, 4, 8}, "equal changes": {1, 1}} {
		synctest.Test(t, func(t *testing.T) {
			object := &memory{}
			errs := make([]error, len(hours))
			var want time.Duration
			var wg sync.WaitGroup
			for i, n := range hours {
				by := time.Duration(n) * time.Hour
				want += by
				wg.Go(func() { _, errs[i] = UpdateLock(t.Context(), slow{object}, extendBy(by)) })
			}
			wg.Wait()
			check(t, errors.Join(errs...))
			got := extension(object.lock())
			if got != want {
				t.Errorf("%s add up to %s, want %s", name, got, want)
			}
		})
	}
}

func TestAChangeWhoseAnswerIsLostCountsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		object := &memory{loseAnswer: true}
		lock, err := UpdateLock(t.Context(), object, extendBy(time.Hour))
		check(t, err)
		if extension(lock) != time.Hour || extension(object.lock()) != time.Hour {
			t.Errorf("got %+v, and the store has %+v", lock, object.lock())
		}
	})
}

// busy has another call renew the lock right after each write.
type busy struct{ *memory }

func (b busy) Write(ctx context.Context, data []byte, version string) (string, error) {
	written, writeErr := b.memory.Write(ctx, data, version)
	_, renewErr := UpdateLock(ctx, b.memory, take("1"))
	return written, errors.Join(writeErr, renewErr)
}

func TestALostAnswerCountsOnceEvenIfAnotherCallWritesNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		object := &memory{loseAnswer: true}
		_, err := UpdateLock(t.Context(), busy{object}, extendBy(time.Hour))
		check(t, err)
		got := extension(object.lock())
		if got != time.Hour {
			t.Errorf("an extension of an hour adds %s", got)
		}
	})
}

func TestALockThatNamesNoRunIsDeleted(t *testing.T) {
	for _, object := range []*memory{{}, {data: []byte(`{"run": "1"}`), version: "old"}} {
		_, err := UpdateLock(t.Context(), object, func(lock *Lock) error {
			*lock = Lock{}
			return nil
		})
		if err != nil || object.version != "" {
			t.Errorf("the object has the version %q: %v", object.version, err)
		}
	}
}

func TestAStoreThatFailsChangesNothing(t *testing.T) {
	for _, c := range []struct {
		object faulty
		takes  time.Duration
	}{
		{faulty{memory: &memory{}, readErr: fs.ErrPermission}, 0},
		{faulty{memory: &memory{}, writeErr: fs.ErrPermission}, 0},
		{faulty{memory: &memory{}, writeErr: ErrConflict}, lockLimit},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			_, err := UpdateLock(t.Context(), c.object, extendBy(time.Hour))
			if err == nil || c.object.writes > 0 || time.Since(start) != c.takes {
				t.Errorf("%+v: got %v after %s", c.object, err, time.Since(start))
			}
		})
	}
}

func TestAChangeOutlastsItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := UpdateLock(ctx, &memory{loseAnswer: true}, extendBy(time.Hour))
		check(t, err)
	})
}
