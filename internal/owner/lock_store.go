package owner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// lockLimit bounds one change of a lock.
const lockLimit = 20 * time.Second

// keptWrites is more than other calls make while the SDK repeats one write.
const keptWrites = 8

// ErrConflict means that the condition of a write did not hold.
var ErrConflict = errors.New("the object has changed")

// A LockObject is one key in a store that has conditional writes.
type LockObject interface {
	// Read returns fs.ErrNotExist if there is no object.
	Read(ctx context.Context) (data []byte, version string, err error)
	// Write replaces the given version, or with "" creates the object. Otherwise it returns ErrConflict.
	Write(ctx context.Context, data []byte, version string) (newVersion string, err error)
	Delete(ctx context.Context) error
}

// ParseLock returns a lock that names no run if data is damaged.
func ParseLock(data []byte) Lock {
	var lock Lock
	if json.Unmarshal(data, &lock) != nil {
		return Lock{}
	}
	return lock
}

// UpdateLock applies change to the lock, again if another call has written meanwhile, and returns the result. change gets
// a zero lock if there is none, and may return an error to leave the lock as it is. A lock that then names no run is
// deleted. UpdateLock does not stop with ctx, since the store could still apply a cancelled write later.
func UpdateLock(ctx context.Context, object LockObject, change func(*Lock) error) (Lock, error) {
	ctx, cancel := poll.Within(context.WithoutCancel(ctx), lockLimit)
	defer cancel()
	id := fmt.Sprintf("%08x", rand.Uint32())
	for {
		data, version, err := object.Read(ctx)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Lock{}, fmt.Errorf("reading the cluster's lock: %w", err)
		}
		lock := ParseLock(data)
		// The SDKs repeat a write whose answer was lost, and that then conflicts with itself.
		if slices.Contains(lock.Writes, id) {
			return lock, nil
		}
		writes := append(lock.Writes[max(0, len(lock.Writes)-keptWrites):], id)
		if err := change(&lock); err != nil {
			return lock, err
		}
		lock.Renewals, lock.Writes = lock.Renewals+1, writes
		written, _ := json.Marshal(lock) // Its times come from a clock, and so are valid.
		switch {
		case lock.Run != "":
			_, err = object.Write(ctx, written, version)
		case version != "":
			err = object.Delete(ctx)
		default:
			return lock, nil
		}
		if !errors.Is(err, ErrConflict) {
			return lock, err
		}
		if err := poll.Sleep(ctx, rand.N(500*time.Millisecond)); err != nil {
			return lock, err
		}
	}
}
