package remove

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep/sweeptest"
)

// A lockedAccount has a lock in its state store.
type lockedAccount struct {
	sweep.Provider
	lock *storedLock
}

func (a lockedAccount) Lock(context.Context, string, string) (owner.LockObject, error) {
	return a.lock, nil
}

type storedLock struct{ data []byte }

func (l *storedLock) Read(context.Context) ([]byte, string, error) { return l.data, "1", nil }
func (l *storedLock) Delete(context.Context) error                 { return nil }
func (l *storedLock) Write(_ context.Context, data []byte, _ string) (string, error) {
	l.data = data
	return "1", nil
}

// ownCluster finds the cluster of the run 1-a with that run's lock. By then the store has a lock of holder.
func ownCluster(t *testing.T, account *sweeptest.Account, holder string) (find.Cluster, *storedLock) {
	data, _ := json.Marshal(owner.Lock{RunInfo: owner.RunInfo{Run: holder}})
	stored := &storedLock{data}
	list := func(ctx context.Context) (sweep.Found, error) {
		found, err := find.List(ctx, account, sweep.Target{Cluster: sweeptest.Cluster, Regions: []string{"near"}})
		listed := owner.Lock{RunInfo: owner.RunInfo{Run: "1-a"}}
		found.Owned = append(found.Owned, sweep.Resource{Role: sweep.RoleState, Lock: &listed, Tags: listed.Tags()})
		return found, err
	}
	query := find.Query{Caller: owner.Caller{Run: "1-a", Bound: true}, Sweeper: lockedAccount{account, stored}, List: list}
	cluster, err := query.Judge(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return cluster, stored
}

func TestNothingIsDeletedOnceAnotherRunHasTakenTheLock(t *testing.T) {
	account := sweeptest.New("network/near/1-a")
	cluster, _ := ownCluster(t, account, "2-b")
	_, err := Cluster(t.Context(), cluster, Options{By: "a test", Limit: time.Minute})
	if err == nil || !strings.Contains(err.Error(), "another run is creating it") || account.Left() == "" {
		t.Errorf("got %v, and %q is left", err, account.Left())
	}
}

func TestTheLockNamesADeletionThatHasBegun(t *testing.T) {
	for _, c := range []struct {
		refusal error
		want    string
	}{{nil, "a test"}, {sweeptest.ErrDenied, ""}} {
		synctest.Test(t, func(t *testing.T) {
			account := sweeptest.New("instance/near/1-a")
			account.Errors = map[string]error{"delete instance": c.refusal}
			cluster, stored := ownCluster(t, account, "1-a")
			_, err := Cluster(t.Context(), cluster, Options{By: "a test", Limit: 20 * time.Second})
			if got := owner.ParseLock(stored.data).DeletedBy; err == nil || got != c.want {
				t.Errorf("after %v, the lock names %q; want %q", err, got, c.want)
			}
		})
	}
}
