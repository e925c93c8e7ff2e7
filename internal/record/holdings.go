package record

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/boskos"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

// Holdings are what a run has taken besides its cluster. They go by the run's
// key, since a call that only builds need not know the cluster's name.
type Holdings struct {
	Format int          `json:"format"`
	Lease  boskos.Lease `json:"lease,omitzero"`
	// Staging is the bucket that the run made for its build, on behalf of the cluster StagedFor.
	Staging   string `json:"staging,omitempty"`
	StagedFor string `json:"stagedFor,omitempty"`
	// UpBegan is set once Up has used them. A Down before that leaves them alone.
	UpBegan bool `json:"upBegan,omitempty"`
}

// IsEmpty reports whether there is nothing to give back.
func (h Holdings) IsEmpty() bool { return h.Lease.Name == "" && h.Staging == "" }

func (s Store) holdingsFile(key Key) string {
	name := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s", key.Job, key.Pull, key.Build))
	return filepath.Join(filepath.Dir(s.root), "holdings", fmt.Sprintf("%x.json", name[:12]))
}

// Holdings returns a run's holdings, which may be empty.
func (s Store) Holdings(key Key) Holdings {
	var h Holdings
	if err := safefile.ReadJSON(s.holdingsFile(key), &h); err != nil || h.Format != Format {
		if !errors.Is(err, fs.ErrNotExist) {
			klog.Warningf("going on without %s, which cannot be read", s.holdingsFile(key))
		}
		return Holdings{}
	}
	return h
}

// SetHoldings writes a run's holdings, or removes them if they are empty.
func (s Store) SetHoldings(key Key, h Holdings) error {
	if h.Format = Format; !h.IsEmpty() {
		return safefile.WriteJSON(s.holdingsFile(key), h, 0o600)
	}
	if err := os.Remove(s.holdingsFile(key)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
