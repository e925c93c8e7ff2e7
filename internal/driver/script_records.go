package driver

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/script"
)

// A madeCluster is one that the script has created, and not deleted.
type madeCluster struct {
	record.Record
	reservations record.Reservations
	// up is the call that made it, with any newer variables of the later ones.
	up script.Call
	// isLost is set if the script has removed the records, as one does that keeps them in a temporary directory.
	isLost bool
}

// madeClusters follows the records of the script's clusters. A cluster that the script only used is not among them.
type madeClusters struct {
	mu     sync.Mutex
	byName map[string]madeCluster
}

// update reads the records again, and returns the clusters that are left. run is what their Up has put in them.
func (m *madeClusters) update(calls []script.Call, run string) []madeCluster {
	m.mu.Lock()
	defer m.mu.Unlock()
	earlier := m.byName
	m.byName = map[string]madeCluster{}
	var left []madeCluster
	for i, call := range slices.Backward(calls) {
		if _, isKnown := m.byName[call.Cluster]; isKnown || !call.Creates {
			continue
		}
		records := record.Open(call.Environ)
		c, wasSeen := earlier[call.Cluster]
		switch rec := records.Load(call.Cluster); {
		case rec.HasCluster() && rec.Script == run:
			c = madeCluster{Record: rec, reservations: records.Reservations(rec.Key)}
		case wasSeen && rec.Cluster == "" && records.Run(c.Key, c.Cluster).Cluster == "": // Down would have left a copy.
			c.isLost = true
		default:
			continue
		}
		for _, later := range calls[i+1:] {
			if later.Cluster == c.Cluster && record.KeyOf(later.Environ) == c.Key {
				call.Environ = call.Environ.With(later.Environ...)
			}
		}
		c.up = call
		m.byName[c.Cluster] = c
		left = append(left, c)
	}
	return left
}

func (w *wrapper) clusters() []madeCluster {
	return w.made.update(w.server.Calls(), w.env.Get(script.Variable))
}

// restore writes the records that the script has removed into the wrapper's own directory.
func (w *wrapper) restore(ctx context.Context, c madeCluster) (madeCluster, error) {
	c.up.Environ = c.up.Environ.With("XDG_STATE_HOME=" + filepath.Join(filepath.Dir(w.deployer), "state"))
	records := record.Open(c.up.Environ)
	err := errors.Join(records.Save(ctx, c.Record), records.SetReservations(c.Key, c.reservations))
	if err != nil {
		return c, fmt.Errorf("restoring the record of %s: %w", c.Cluster, err)
	}
	return c, nil
}
