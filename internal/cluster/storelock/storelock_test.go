package storelock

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

	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/owner"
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
	m.version = ""
	return nil
}

func TestOneOfManyWins(t *testing.T) {
	for name, object := range map[string]*memory{
		"free": {}, "a lost answer": {loseAnswer: true},
		"a killed holder": {data: []byte(`{"run": "killed"}`), version: "old"}, "garbage": {data: []byte("{"), version: "old"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var won, refused atomic.Int32
			var wg sync.WaitGroup
			for i := range 5 {
				wg.Go(func() {
					release, err := Acquire(t.Context(), object, owner.RunInfo{Run: strconv.Itoa(i)}, "")
					if _, held := errors.AsType[*HeldError](err); held {
						refused.Add(1)
					} else if err == nil {
						won.Add(1)
						time.Sleep(time.Hour)
						_ = release()
					}
				})
			}
			if wg.Wait(); won.Load() != 1 || refused.Load() != 4 || object.version != "" {
				t.Errorf("%s: %d won, %d were refused, and the object is %q", name, won.Load(), refused.Load(), object.version)
			}
		})
	}
}

func TestAnEndedRunsLockIsTakenAtOnceAndAnothersIsNotReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		object, start := &memory{}, time.Now()
		releaseFirst, firstErr := Acquire(t.Context(), object, owner.RunInfo{Run: "1"}, "")
		releaseSecond, secondErr := Acquire(t.Context(), object, owner.RunInfo{Run: "2"}, "1")
		if err := errors.Join(firstErr, secondErr); err != nil || time.Since(start) > 0 {
			t.Fatalf("after %s: %v", time.Since(start), err)
		}
		if err := releaseFirst(); err != nil || object.version == "" {
			t.Errorf("the first run removed the second's lock: %v", err)
		}
		if err := releaseSecond(); err != nil || object.version != "" {
			t.Errorf("the lock stays: %v", err)
		}
	})
}
