package release

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

// A cache is a directory with these beneath v1, which names the format:
//
//	sha256/DIGEST/NAME  a program
//	index/KEY.json      an entry: which program a URL gave
//	markers/KEY.json    the last value of a marker
//	locks/, tmp/        work in progress
//
// KEY is the SHA-256 of a URL. Nothing is trusted without hashing it again, so
// any of it may be damaged or removed at any time.
type cache struct {
	dir   string
	limit int64
}

type entry struct {
	URL    string `json:"url"`
	SHA256 string `json:"sha256"`
	// Download is the SHA-256 of what URL served: the program, or the archive that held it.
	Download string `json:"download"`
	// Checksummed is whether that matched a published checksum.
	Checksummed bool `json:"checksummed"`
}

const (
	// inUse protects a program from eviction between its lookup and its use.
	inUse = 10 * time.Minute
	// abandoned is the age at which a temporary file has outlived its process.
	abandoned = 24 * time.Hour
	// lockWait bounds the wait for another process, which may be stopped.
	lockWait = 5 * time.Minute
)

func (c cache) path(parts ...string) string {
	return filepath.Join(append([]string{c.dir, "v1"}, parts...)...)
}

func (c cache) keyed(kind, key, extension string) string {
	return c.path(kind, fmt.Sprintf("%x%s", sha256.Sum256([]byte(key)), extension))
}

// lookup returns the entry of the program name that came from address, if it is there and whole.
func (c cache) lookup(address, name string) (entry, bool) {
	var e entry
	if c.dir == "" || safefile.ReadJSON(c.keyed("index", identity(address)+"#"+name, ".json"), &e) != nil {
		return e, false
	}
	file, err := os.Open(c.program(e, name))
	if err != nil {
		return e, false
	}
	defer file.Close()
	digest := sha256.New()
	if _, err := io.Copy(digest, file); err != nil || hex.EncodeToString(digest.Sum(nil)) != e.SHA256 {
		return e, false
	}
	_ = os.Chtimes(filepath.Dir(file.Name()), time.Now(), time.Now()) // The cache may be read-only.
	return e, true
}

func (c cache) program(e entry, name string) string { return c.path("sha256", e.SHA256, name) }

// lock lets one process download address while others wait for it. It only
// saves work, so any failure to lock is ignored.
func (c cache) lock(ctx context.Context, address string) (unlock func()) {
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	lock := flock.New(c.keyed("locks", identity(address), ""))
	if c.dir != "" && os.MkdirAll(c.path("locks"), 0o755) == nil {
		_, _ = lock.TryLockContext(ctx, 50*time.Millisecond)
	}
	return func() { _ = lock.Close() }
}

// trim removes the programs that were used longest ago until the cache fits its limit.
func (c cache) trim() {
	type stored struct {
		dir  string
		used time.Time
		size int64
	}
	var all []stored
	var total int64
	for _, dir := range children(c.path("sha256")) {
		s := stored{dir: c.path("sha256", dir.Name()), used: dir.ModTime()}
		for _, file := range children(s.dir) {
			s.size += file.Size()
		}
		all, total = append(all, s), total+s.size
	}
	slices.SortFunc(all, func(a, b stored) int { return a.used.Compare(b.used) })
	for _, s := range all {
		if total > c.limit && time.Since(s.used) > inUse && os.RemoveAll(s.dir) == nil {
			total -= s.size
		}
	}
	for _, file := range children(c.path("tmp")) {
		if time.Since(file.ModTime()) > abandoned {
			_ = os.Remove(c.path("tmp", file.Name()))
		}
	}
}

// children lists what it can of dir.
func children(dir string) []os.FileInfo {
	entries, _ := os.ReadDir(dir)
	var infos []os.FileInfo
	for _, e := range entries {
		if info, err := e.Info(); err == nil {
			infos = append(infos, info)
		}
	}
	return infos
}

func (c cache) rememberMarker(marker string, value markerValue) {
	if c.dir != "" {
		_ = safefile.WriteJSON(c.keyed("markers", identity(marker), ".json"), value, 0o644) // It is only a fallback.
	}
}

func (c cache) recallMarker(marker string) (markerValue, bool) {
	var value markerValue
	if c.dir == "" || safefile.ReadJSON(c.keyed("markers", identity(marker), ".json"), &value) != nil {
		return value, false
	}
	_, ok := parseVersion(value.Version)
	return value, ok
}
