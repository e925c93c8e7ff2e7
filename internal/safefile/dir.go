package safefile

import (
	"io/fs"
	"os"
	"path/filepath"
)

// A Dir is like os.DirFS, but opens only directories and regular files, since a FIFO could block its reader for ever.
type Dir string

// Stat implements fs.StatFS.
func (d Dir) Stat(name string) (fs.FileInfo, error) { return fs.Stat(os.DirFS(string(d)), name) }

// Open implements fs.FS.
func (d Dir) Open(name string) (fs.File, error) {
	info, err := d.Stat(name)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return os.DirFS(string(d)).Open(name)
	}
	file, err := Open(filepath.Join(string(d), filepath.FromSlash(name)))
	if err != nil {
		return nil, err
	}
	return file, nil
}
