package report

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// reserveSize is enough to replace every file of a report.
const reserveSize = 4 << 20

// A reserve is disk space that is set aside in an unlinked file, so that it is freed when the process exits.
type reserve struct {
	file *os.File
	size int64
}

// take sets aside as much as it can, up to reserveSize and a quarter of what was free at the first call.
func (r *reserve) take(dir string) {
	if r.file != nil {
		return
	}
	if r.size == 0 {
		var disk unix.Statfs_t
		if unix.Statfs(dir, &disk) != nil {
			return
		}
		r.size = int64(min(reserveSize, disk.Bavail*uint64(disk.Bsize)/4))
	}
	r.file, _ = fill(dir, r.size) // A part is better than none.
}

// release frees the reserved space, and reports whether there was any.
func (r *reserve) release() bool {
	file := r.file
	r.file = nil
	return file != nil && file.Close() == nil
}

// fill writes size bytes to an unlinked file. They are random, since some file systems compress.
func fill(dir string, size int64) (*os.File, error) {
	file, err := os.CreateTemp(dir, ".reserve-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return file, err
	}
	_, err = io.CopyN(file, rand.Reader, size)
	return file, err
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

func (r *Report) fullDisk(err error) error {
	errno, _ := errors.AsType[syscall.Errno](err)
	return fmt.Errorf("the disk that holds the artifacts in %s is full: %w", r.dir, errno)
}

// CheckSpace returns an error if the disk is full, in which case a tester's files may be truncated or missing.
func (r *Report) CheckSpace() error {
	const probeSize = 16 << 10
	file, err := fill(r.dir, probeSize)
	if file != nil {
		err = errors.Join(err, file.Close())
	}
	if isFull(err) {
		return r.fullDisk(err)
	}
	return nil
}
