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

// Reservations are what a run holds besides its cluster. They are stored under the run's key, since an
// invocation that only builds need not know the cluster's name.
type Reservations struct {
	Format int          `json:"format"`
	Lease  boskos.Lease `json:"lease,omitzero"`
	// Staging is the bucket that the run made for its build, on behalf of the cluster StagedFor.
	Staging   string `json:"staging,omitempty"`
	StagedFor string `json:"stagedFor,omitempty"`
	// UpBegan is set once Up has used them. A Down before that leaves them alone.
	UpBegan bool `json:"upBegan,omitempty"`
}

// IsEmpty reports whether there is nothing to release.
func (h Reservations) IsEmpty() bool { return h.Lease.Name == "" && h.Staging == "" }

func (s Store) reservationsFile(key Key) string {
	name := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s", key.Job, key.Pull, key.Build))
	return filepath.Join(filepath.Dir(s.root), "holdings", fmt.Sprintf("%x.json", name[:12]))
}

// Reservations returns a run's reservations, which may be empty.
func (s Store) Reservations(key Key) Reservations {
	var h Reservations
	if err := safefile.ReadJSON(s.reservationsFile(key), &h); err != nil || h.Format != format {
		if !errors.Is(err, fs.ErrNotExist) {
			klog.Warningf("going on without %s, which cannot be read", s.reservationsFile(key))
		}
		return Reservations{}
	}
	return h
}

// SetReservations writes a run's reservations, or removes them if they are empty.
func (s Store) SetReservations(key Key, h Reservations) error {
	h.Format = format
	if !h.IsEmpty() {
		return safefile.WriteJSON(s.reservationsFile(key), h, 0o600)
	}
	if err := os.Remove(s.reservationsFile(key)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
