package record

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

const fileName = "record.json"

// A Store keeps one directory for each cluster: its record, and its keys and other state.
type Store struct {
	root string
	// warned holds the paths of the damaged records that have been reported.
	warned *sync.Map
}

// Open returns the store in the user's state directory. It touches no file.
func Open(env environ.Env) Store {
	return Store{filepath.Join(env.StateDir(), "clusters"), &sync.Map{}}
}

// Dir is the cluster's directory.
func (s Store) Dir(cluster string) string { return filepath.Join(s.root, filepath.Base(cluster)) }

// Load returns the cluster's record, or a zero one.
func (s Store) Load(cluster string) Record {
	return s.withSideFiles(s.read(filepath.Join(s.Dir(cluster), fileName)))
}

// read takes a record that cannot be read for none, with a warning: cloud tags are enough for clean-up.
func (s Store) read(path string) Record {
	var r Record
	err := safefile.ReadJSON(path, &r)
	if err == nil && r.Format != format {
		err = fmt.Errorf("%s has format %d, and this release reads format %d", path, r.Format, format)
	}
	if err == nil {
		return r
	}
	if errors.Is(err, fs.ErrNotExist) {
		return Record{}
	}
	if _, repeated := s.warned.LoadOrStore(path, true); !repeated {
		klog.Warningf("going on without the run record: %v", err)
	}
	return Record{}
}

// All returns the records of this machine's clusters.
func (s Store) All() (all []Record) {
	dirs, _ := os.ReadDir(s.root) // No directory, no records.
	for _, dir := range dirs {
		if !dir.IsDir() {
			continue
		}
		if r := s.Load(dir.Name()); r.Cluster != "" {
			all = append(all, r)
		}
	}
	return all
}

// Save writes the run's copy of r, and the cluster's record while the run has the cluster. A call that read the
// record earlier undoes neither an extension, nor a Down, nor a later run's Up. Once r is Deleted, only the copy stays.
func (s Store) Save(ctx context.Context, r Record) error {
	return s.locked(ctx, func() error {
		s.pruneRuns()
		copyPath := s.runFile(r.Key, r.Cluster)
		stored, copied := s.Load(r.Cluster), s.read(copyPath)
		isReplaced := stored.RunInfo.Run != "" && stored.RunInfo.Run != r.RunInfo.Run
		hasEnded := copied.Deleted && copied.RunInfo.Run == r.RunInfo.Run
		if isReplaced && stored.Key == r.Key || hasEnded && !r.Deleted {
			return nil
		}
		if stored.RunInfo.Run == r.RunInfo.Run && !r.Deleted {
			r.RunInfo.Expires = owner.Later(r.RunInfo.Expires, stored.RunInfo.Expires)
			r.Kept = r.Kept || stored.Kept
		}
		r.Format, r.Updated = format, time.Now()
		if err := safefile.WriteJSON(copyPath, r, 0o600); err != nil {
			return err
		}
		if isReplaced || r.RunInfo.Run == "" {
			return nil
		}
		return s.write(r)
	})
}

func (s Store) write(r Record) error {
	path := filepath.Join(s.Dir(r.Cluster), fileName)
	if r.Deleted {
		return errors.Join(os.RemoveAll(path), s.removeSideFiles(r.Cluster))
	}
	if err := safefile.WriteJSON(path, r, 0o600); err != nil {
		return err
	}
	return s.removeSideFiles(r.Cluster)
}

// End records that the run's cluster is gone.
func (s Store) End(ctx context.Context, r Record) error {
	r.Deleted, r.Kept, r.TagsRemoved, r.SpecWritten = true, false, false, time.Time{}
	return s.Save(ctx, r)
}

// RemoveDir deletes the cluster's directory, unless a run has the cluster. The caller must hold the name's lock.
func (s Store) RemoveDir(cluster string) error {
	if s.Load(cluster).HasCluster() {
		return nil
	}
	return os.RemoveAll(s.Dir(cluster))
}
