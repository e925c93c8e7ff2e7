package artifacts

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
)

const (
	// overtime is for the smallest files once the time of Finish is up, and removalWait for removing the others.
	overtime    = time.Second
	removalWait = 2 * time.Second
)

// maskOptions say which files to mask. The paths are absolute.
type maskOptions struct {
	Dir string
	// Spared are files and directories to leave alone if they are beneath Dir.
	Spared []string
	// Programs is a directory whose executable files are left alone.
	Programs string
}

// A masking masks the files that are written to a directory after beginMasking. It works in the background, one pass after
// another. It follows no links, and removes a file that it cannot mask. It is safe for concurrent use.
type masking struct {
	maskOptions
	redactor *redact.Redactor

	passes Queue

	mu sync.Mutex
	// stops end the passes that Start has queued.
	stops []context.CancelFunc
	// checked is keyed by the name beneath Dir.
	checked map[string]check
}

// A check says which version of a file was masked, and how many values were known then.
type check struct {
	info  fs.FileInfo
	known int
}

// exempt is the check of a file that needs no masking, whatever becomes known.
func exempt(info fs.FileInfo) check { return check{info, math.MaxInt} }

func (c check) covers(now fs.FileInfo) bool {
	return c.info != nil && os.SameFile(c.info, now) && c.info.Size() == now.Size() && c.info.ModTime().Equal(now.ModTime())
}

// beginMasking notes the files that the directory has already. It need not exist.
func beginMasking(options maskOptions) *masking {
	f := &masking{maskOptions: options, redactor: redact.New(nil), checked: map[string]check{}}
	opened := time.Now()
	f.passes.Add(func() error {
		for _, old := range f.list() {
			if old.info.ModTime().Before(opened) {
				f.note(old.name, exempt(old.info))
			}
		}
		return nil
	})
	return f
}

// Trust exempts a file whose writer has masked it.
func (f *masking) Trust(name string) {
	info, err := os.Lstat(filepath.Join(f.Dir, name))
	if err == nil {
		f.note(filepath.Clean(name), exempt(info))
	}
}

func (f *masking) note(name string, c check) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.checked[name] = c
}

func (f *masking) checkOf(name string) check {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.checked[name]
}

// Start begins a pass over the files that the directory now has, and returns a channel that
// gets nil when it ends. learn, if not nil, runs before they are masked.
func (f *masking) Start(learn func(context.Context)) <-chan error {
	ctx, stop := context.WithCancel(context.Background())
	f.mu.Lock()
	f.stops = append(f.stops, stop)
	f.mu.Unlock()
	return f.passes.Add(func() error {
		files := f.list()
		if learn != nil {
			learn(ctx)
		}
		for _, file := range files {
			if ctx.Err() == nil && !f.checkOf(file.name).covers(file.info) {
				f.maskOrRemove(ctx, file, true)
			}
		}
		return nil
	})
}

// Finish makes the last pass, which also searches the files of earlier ones if more values have become known. When ctx
// ends it removes the files that it has not masked. It fails only if the file system hangs.
func (f *masking) Finish(ctx context.Context) error {
	defer context.AfterFunc(ctx, f.stopPasses)()
	masking, cancel := poll.Extend(ctx, overtime)
	defer cancel()
	done := f.passes.Add(func() error {
		for _, file := range f.list() {
			last := f.checkOf(file.name)
			if !last.covers(file.info) || last.known < f.redactor.Known() {
				f.maskOrRemove(masking, file, last.covers(file.info))
			}
		}
		return nil
	})
	waiting, cancel := poll.Extend(masking, removalWait)
	defer cancel()
	select {
	case <-done:
		return nil
	case <-waiting.Done():
		return errors.New("the files in " + f.Dir + " could be neither masked nor removed in time")
	}
}

func (f *masking) stopPasses() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, stop := range f.stops {
		stop()
	}
}

// maskOrRemove leaves a file for which there is no time only if mayWait is set.
func (f *masking) maskOrRemove(ctx context.Context, file file, mayWait bool) {
	known := f.redactor.Known()
	root, err := os.OpenRoot(f.Dir)
	if err != nil {
		return // The directory is gone.
	}
	defer root.Close()
	info, err := maskFile(ctx, root, file.name, f.redactor)
	switch {
	case err == nil:
		f.note(file.name, check{info, known})
		return
	case errors.Is(err, fs.ErrNotExist), mayWait && ctx.Err() != nil:
		return
	}
	path := filepath.Join(f.Dir, file.name)
	if removeErr := remove(root, file); removeErr != nil {
		f.note(file.name, exempt(file.info))
		klog.Warningf("%s may hold secrets: it could be neither masked (%v) nor removed (%v)", path, err, removeErr)
		return
	}
	klog.Warningf("removed %s, which could not be masked: %v", path, err)
}

// A file is a regular one, or a directory that cannot be listed.
type file struct {
	name string
	info fs.FileInfo
}

// list returns the files beneath the directory, the smallest first.
func (f *masking) list() []file {
	// With the final separator, the directory itself may be a link.
	top := f.Dir + string(filepath.Separator)
	var files []file
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, listErr error) error { // The function returns no error.
		switch {
		case entry == nil:
			return nil
		case entry.IsDir() && slices.Contains(f.Spared, path):
			return fs.SkipDir
		case !entry.Type().IsRegular() && (listErr == nil || path == top):
			return nil
		}
		info, _ := entry.Info() // A file that has gone has none.
		name, _ := filepath.Rel(f.Dir, path)
		if info != nil && !slices.Contains(f.Spared, path) && !f.isProgram(path, info) {
			files = append(files, file{name, info})
		}
		return nil
	})
	slices.SortStableFunc(files, func(a, b file) int { return cmp.Compare(a.info.Size(), b.info.Size()) })
	return files
}

func (f *masking) isProgram(path string, info fs.FileInfo) bool {
	return filepath.Dir(path) == f.Programs && f.Programs != f.Dir && info.Mode()&0o111 != 0
}
