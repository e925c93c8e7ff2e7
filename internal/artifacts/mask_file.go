package artifacts

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
)

// maskFile replaces a file with a masked copy if it holds a secret. It describes the file that is then in place.
func maskFile(ctx context.Context, root *os.Root, name string, redactor *redact.Redactor) (fs.FileInfo, error) {
	// The name may have become a pipe since it was listed.
	source, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return info, err
	}
	m := masker{redactor: redactor, name: name}
	changed, err := m.copy(io.Discard, interruptible{ctx, io.NewSectionReader(source, 0, info.Size())})
	if err != nil || !changed {
		return info, err
	}
	return replace(root, name, info, func(w io.Writer) error {
		_, err := m.copy(w, interruptible{ctx, source})
		return err
	})
}

// replace gives the name a new file, so that a hard link to the old one keeps its content. The time of the last
// change stays, since it orders the attempts of a test.
func replace(root *os.Root, name string, old fs.FileInfo, fill func(io.Writer) error) (fs.FileInfo, error) {
	temporary := filepath.Join(filepath.Dir(name), ".masking-"+rand.Text())
	out, err := root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, fmt.Errorf("making a masked copy: %w", err)
	}
	defer func() { _ = root.Remove(temporary) }() // It is gone once the rename has worked.
	buffered := bufio.NewWriter(out)
	err = errors.Join(fill(buffered), buffered.Flush())
	// Some file systems have no modes or times.
	_ = out.Chmod(old.Mode().Perm())
	_ = root.Chtimes(temporary, time.Time{}, old.ModTime())
	info, statErr := out.Stat()
	if err := errors.Join(err, statErr, out.Close()); err != nil {
		return nil, fmt.Errorf("writing a masked copy: %w", err)
	}
	return info, root.Rename(temporary, name)
}

// remove empties a file that its directory will not let go, unless the content has another name too.
func remove(root *os.Root, f file) error {
	err := root.Remove(f.name)
	stat, ok := f.info.Sys().(*syscall.Stat_t)
	if err == nil || !ok || stat.Nlink > 1 {
		return err
	}
	emptied, err := root.OpenFile(f.name, os.O_WRONLY|os.O_TRUNC|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	return emptied.Close()
}

// An interruptible reader fails once its context has ended.
type interruptible struct {
	ctx    context.Context
	reader io.Reader
}

var errNoTime = errors.New("there was no time left")

func (r interruptible) Read(p []byte) (int, error) {
	if r.ctx.Err() != nil {
		return 0, errNoTime
	}
	return r.reader.Read(p)
}
