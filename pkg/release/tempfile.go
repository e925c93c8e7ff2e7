package release

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"os"
	"path/filepath"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

// A tempFile holds a download until it is moved into the cache.
type tempFile struct {
	file   *os.File
	digest hash.Hash
	size   int64
}

func (c cache) newTempFile() (*tempFile, error) {
	if c.dir == "" {
		return nil, onDisk(os.ErrNotExist)
	}
	if err := os.MkdirAll(c.path("tmp"), 0o755); err != nil {
		return nil, onDisk(err)
	}
	file, err := os.CreateTemp(c.path("tmp"), "")
	if err != nil {
		return nil, onDisk(err)
	}
	return &tempFile{file: file, digest: sha256.New()}, nil
}

func (d *tempFile) Write(p []byte) (int, error) {
	n, err := d.file.WriteAt(p, d.size)
	d.digest.Write(p[:n])
	d.size += int64(n)
	return n, onDisk(err)
}

func (d *tempFile) sum() string { return hex.EncodeToString(d.digest.Sum(nil)) }

func (d *tempFile) restart() error {
	if d.size == 0 {
		return nil // ext4 writes a file that was ever truncated to the disk when it is closed.
	}
	d.digest.Reset()
	d.size = 0
	return onDisk(d.file.Truncate(0))
}

func (d *tempFile) discard() {
	_ = d.file.Close()
	_ = os.Remove(d.file.Name())
}

// commit moves a temporary file into the cache as the program name from address.
func (c cache) commit(d *tempFile, address, name string, e entry) (entry, error) {
	e.SHA256 = d.sum()
	target := c.program(e, name)
	for _, do := range []func() error{
		func() error { return d.file.Chmod(0o755) },
		d.file.Close,
		func() error { return os.MkdirAll(filepath.Dir(target), 0o755) },
		func() error { return os.Rename(d.file.Name(), target) },
		func() error {
			return safefile.WriteJSON(c.keyed("index", identity(address)+"#"+name, ".json"), e, 0o644)
		},
	} {
		if err := do(); err != nil {
			return e, onDisk(err)
		}
	}
	return e, nil
}
