package kubeconfig

import (
	"context"
	"fmt"
	"os"

	"github.com/kubetest2kops/kubetest2-kops/internal/run"
)

// RefreshPrivate is for a plan whose kubeconfig is the one in the cluster's private directory. It leaves that file
// with this cluster alone, and with credentials that work. It calls getKops only if it must export them again.
func RefreshPrivate(ctx context.Context, s *run.State, getKops run.Func) error {
	// An older file is that of an earlier cluster with the name, whose API server no longer answers at all.
	if info, err := os.Stat(s.Plan.Kubeconfig); err == nil && info.ModTime().After(s.Record().RunInfo.Created) {
		if own, err := read(ctx, s.Plan); err == nil {
			_, err = savePrivateCopy(s, own)
			return err
		}
	}
	if err := getKops(ctx, s); err != nil {
		return err
	}
	own, err := export(ctx, s)
	if err != nil {
		return fmt.Errorf("exporting the kubeconfig of %s: %w", s.Plan.Name, err)
	}
	_, err = savePrivateCopy(s, own)
	return err
}
