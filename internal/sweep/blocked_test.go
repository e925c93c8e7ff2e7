package sweep_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep/sweeptest"
)

// A sharingAccount has a second cluster's tag on every resource of one kind.
type sharingAccount struct {
	*sweeptest.Account
	shared string
}

func (a sharingAccount) Kinds(ctx context.Context) ([]sweep.Kind, error) {
	kinds, err := a.Account.Kinds(ctx)
	for i, kind := range kinds {
		if kind.Name != a.shared {
			continue
		}
		kinds[i].List = func(ctx context.Context, scope *sweep.Scope) ([]sweep.Resource, error) {
			found, err := kind.List(ctx, scope)
			for j := range found {
				found[j].Problem = "it is shared"
			}
			return found, err
		}
	}
	return kinds, err
}

func TestSweepDoesNotWaitForWhatAKeptResourceHolds(t *testing.T) {
	for shared, holdsNetwork := range map[string]bool{"instance": true, "group": true, "queue": false} {
		synctest.Test(t, func(t *testing.T) {
			account := sharingAccount{sweeptest.New(shared + "/near network/near spec"), shared}
			account.Errors = map[string]error{"delete network": sweeptest.ErrInUse}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_, err := sweep.Sweep(ctx, account, sweep.Target{Cluster: sweeptest.Cluster, Regions: []string{"near"}}, sweep.Options{})
			gaveUp := ctx.Err() == nil
			blames := strings.Contains(fmt.Sprint(err), "the kept "+shared)
			if err == nil || gaveUp != holdsNetwork || blames != holdsNetwork || !strings.HasSuffix(account.Left(), "spec") {
				t.Errorf("with a shared %s: gave up early: %t; left %q; %v", shared, gaveUp, account.Left(), err)
			}
		})
	}
}
