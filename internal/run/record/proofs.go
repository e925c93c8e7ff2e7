package record

import (
	"context"
	"path/filepath"

	"github.com/kubetest2kops/kubetest2-kops/internal/util/safefile"
)

const proofsFile = "proofs.json"

// Proofs returns what KeepProofs last stored for the cluster. A missing or damaged file proves nothing.
func (s Store) Proofs(cluster string) []string {
	var proofs []string
	if err := safefile.ReadJSON(filepath.Join(s.Dir(cluster), proofsFile), &proofs); err != nil {
		return nil
	}
	return proofs
}

// KeepProofs stores, beside the cluster's record, the resources that the sweeper has shown to be the cluster's.
// It does nothing if there is no record.
func (s Store) KeepProofs(ctx context.Context, cluster string, proofs []string) error {
	if len(proofs) == 0 || s.Load(cluster).Cluster == "" {
		return nil
	}
	return s.locked(ctx, func() error { return safefile.WriteJSON(filepath.Join(s.Dir(cluster), proofsFile), proofs, 0o600) })
}
