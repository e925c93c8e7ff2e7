package dump

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kubetest2kops/kubetest2-kops/internal/wording"
)

const (
	// commandsAtOnce is half of sshd's default MaxSessions, since sshd may still count a session that we have closed.
	commandsAtOnce = 5
	// maxFiles and maxListing bound what a machine's listings can make us do. A machine has about 30 files.
	maxFiles, maxListing = 500, 1 << 20
	// problemsShown is how many of a machine's problems its error spells out.
	problemsShown = 5
)

// A remoteShell runs commands on one machine, several at once.
type remoteShell interface {
	// run writes the command's standard output to w, and returns when ctx ends. It adds standard error only if the
	// command fails, since a warning of sudo would otherwise end every file, and damage a compressed one.
	run(ctx context.Context, command string, w io.Writer) error
}

// errExit means that a command ran to its end, and failed.
var errExit = errors.New("the command failed")

// A fetcher streams one machine's files to a directory.
type fetcher struct {
	remote remoteShell
	dir    string
	// queue has room for every task, so that a listing never waits to add its files.
	queue   chan func(context.Context)
	pending sync.WaitGroup

	mu       sync.Mutex
	names    map[string]bool
	problems []string
	// late are the files and listings that had not ended when time ran out.
	late []string
}

// fetch saves as many of a machine's files as it can. A command that hangs holds up no other.
func fetch(ctx context.Context, remote remoteShell, dir string) error {
	f := &fetcher{remote: remote, dir: dir, queue: make(chan func(context.Context), len(listings)+maxFiles), names: map[string]bool{}}
	for _, l := range listings {
		f.enqueue(func(ctx context.Context) { f.note(ctx, "the list of "+l.what, f.list(ctx, l)) })
	}
	err := f.add(everywhere)
	for range commandsAtOnce {
		go func() {
			for task := range f.queue {
				task(ctx)
				f.pending.Done()
			}
		}()
	}
	f.pending.Wait()
	close(f.queue)

	slices.Sort(f.problems)
	slices.Sort(f.late)
	if len(f.late) > 0 {
		f.problems = slices.Insert(f.problems, 0, fmt.Sprintf("%v, without %s", context.Cause(ctx), wording.List(f.late, problemsShown, ", ")))
	}
	if len(f.problems) > 0 {
		return errors.Join(err, errors.New(wording.List(f.problems, problemsShown, "; ")))
	}
	return err
}

func (f *fetcher) enqueue(task func(context.Context)) {
	f.pending.Add(1)
	f.queue <- task
}

// add queues files. Of two with the same name, such as the journal's kern.log and that of /var/log, it takes the first.
func (f *fetcher) add(files []file) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, file := range files {
		if f.names[file.name] {
			continue
		}
		if len(f.names) == maxFiles {
			return fmt.Errorf("the machine has more than %d files", maxFiles)
		}
		f.names[file.name] = true
		f.enqueue(func(ctx context.Context) { f.note(ctx, file.name, f.save(ctx, file)) })
	}
	return nil
}

func (f *fetcher) note(ctx context.Context, what string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case err == nil:
	case ctx.Err() != nil:
		f.late = append(f.late, what)
	default:
		f.problems = append(f.problems, what+": "+err.Error())
	}
}

func (f *fetcher) list(ctx context.Context, l listing) error {
	var output boundedBuffer
	err := f.remote.run(ctx, widenPath+l.command, &output)
	files, refused := l.parse(output.text.String())
	// find also fails if a file goes while it runs.
	if errors.Is(err, errExit) && (l.optional || len(files) > 0) {
		err = nil
	}
	if len(refused) > 0 {
		err = errors.Join(err, fmt.Errorf("left out %d with an unsafe name or format, such as %.100q", len(refused), refused[0]))
	}
	return errors.Join(err, f.add(files))
}

// save accepts a command that fails, since no image has every program. The file then holds the command's complaint.
func (f *fetcher) save(ctx context.Context, file file) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	path := filepath.Join(f.dir, filepath.FromSlash(file.name))
	_ = os.MkdirAll(filepath.Dir(path), 0o700) // Create reports what is wrong.
	local, err := os.Create(path)
	if err != nil {
		return err
	}
	out := &lineCounter{to: local}
	err = f.remote.run(ctx, widenPath+file.command, out)
	switch {
	case err == nil || errors.Is(err, errExit):
		err = nil
	case out.whole == 0:
		return errors.Join(err, local.Close(), os.Remove(path))
	default:
		// Half a line could hold half a secret, which masking would miss.
		err = errors.Join(err, local.Truncate(out.whole))
	}
	return errors.Join(err, local.Close())
}

// A lineCounter counts the bytes that it passes on, and those of them that are in whole lines.
type lineCounter struct {
	to         io.Writer
	all, whole int64
}

func (c *lineCounter) Write(p []byte) (int, error) {
	n, err := c.to.Write(p)
	if end := bytes.LastIndexByte(p[:n], '\n'); end >= 0 {
		c.whole = c.all + int64(end) + 1
	}
	c.all += int64(n)
	return n, err
}

type boundedBuffer struct{ text strings.Builder }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > maxListing {
		return 0, fmt.Errorf("it is longer than %d bytes", maxListing)
	}
	return b.text.Write(p)
}
