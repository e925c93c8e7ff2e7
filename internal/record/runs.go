package record

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

// runLifetime is how long the copy of a run is kept after its cluster has expired.
const runLifetime = 30 * 24 * time.Hour

// runsDir holds each run's own copy of its record, under the run's key. The copy outlasts the cluster's record, so
// that a late or repeated Down can tell that the name's next holder is not its own.
func (s Store) runsDir() string { return filepath.Join(filepath.Dir(s.root), "runs") }

func (s Store) runFile(key Key, cluster string) string {
	name := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s\n%s", key.Job, key.Pull, key.Build, cluster))
	return filepath.Join(s.runsDir(), fmt.Sprintf("%x.json", name[:12]))
}

// Run returns the record of the run with this key that called Up for the cluster, or a zero one. RunInfo is zero
// if that Up created nothing.
func (s Store) Run(key Key, cluster string) Record {
	if r := s.Load(cluster); r.Key == key && r.RunInfo.Run != "" {
		return r
	}
	return s.withSideFiles(s.read(s.runFile(key, cluster)))
}

// Find returns the record that a call with this key means if it names no cluster, or a zero one. That is the latest
// which has a cluster, or else the latest. cloud may be "".
func (s Store) Find(key Key, cloud string) Record {
	var found Record
	for _, r := range append(s.All(), s.copies()...) {
		// Without a build's ID, a call never means a cluster that was named explicitly.
		matches := r.Key == key && r.RunInfo.Run != "" && (key.Build != "" || !r.Named) && (cloud == "" || cloud == r.Cloud)
		isBetter := r.Updated.After(found.Updated)
		if r.HasCluster() != found.HasCluster() {
			isBetter = r.HasCluster() || found.Cluster == ""
		}
		if matches && isBetter {
			found = r
		}
	}
	return found
}

func (s Store) copies() (all []Record) {
	files, _ := os.ReadDir(s.runsDir()) // No directory, no runs.
	for _, file := range files {
		var r Record
		if safefile.ReadJSON(filepath.Join(s.runsDir(), file.Name()), &r) == nil && r.Format == format {
			all = append(all, r)
		}
	}
	return all
}

func (s Store) pruneRuns() {
	for _, r := range s.copies() {
		if !r.Kept && time.Since(r.Updated) > runLifetime && time.Since(r.RunInfo.Expires) > runLifetime {
			_ = os.Remove(s.runFile(r.Key, r.Cluster)) // The next run tries again.
		}
	}
}
