package nodelogs

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
)

// largeFile is the size from which a file is saved after the machine's others, since it would hold them up.
const largeFile = 32 << 20

// A store holds one machine's files until they are saved, which happens while the others are still being fetched.
type store struct {
	root, dir string
	// fetched has room for every file, so that slow saving uses none of the machine's time.
	fetched chan string
	saved   chan error
}

func openStore(root, dir string, save func(names []string) error) *store {
	s := &store{root: root, dir: dir, fetched: make(chan string, maxFiles), saved: make(chan error)}
	go func() {
		var large []string
		var first error
		for name := range s.fetched {
			if info, err := os.Stat(s.path(name)); err == nil && info.Size() >= largeFile {
				large = append(large, path.Join(dir, name))
				continue
			}
			first = cmp.Or(first, save([]string{path.Join(dir, name)}))
			_ = os.Remove(s.path(name)) // close tries again.
		}
		if len(large) > 0 {
			first = cmp.Or(first, save(large))
		}
		s.saved <- first
	}()
	return s
}

func (s *store) path(name string) string {
	return filepath.Join(s.root, s.dir, filepath.FromSlash(name))
}

func (s *store) create(name string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(s.path(name)), 0o700); err != nil {
		return nil, err
	}
	return os.Create(s.path(name))
}

// add queues a file that is closed.
func (s *store) add(name string) { s.fetched <- name }

// close waits until every file is saved, and returns the first error.
func (s *store) close() error {
	close(s.fetched)
	defer os.RemoveAll(s.root)
	return <-s.saved
}
