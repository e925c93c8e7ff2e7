package dump

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

const (
	// copyTime is how long the copy may go on once the dump's time is up.
	copyTime = 10 * time.Second
	// copyRate is the assumed speed of the copy, in bytes a second. Redaction is the bottleneck.
	copyRate = 20 << 20
)

// stage gives work a private directory for files that are not masked yet, and removes it afterwards. fetching ends
// early enough to copy what the directory holds, and copying ends shortly after ctx.
func (d *dumper) stage(ctx context.Context, out *sink, work func(fetching, copying context.Context, scratch string) error) error {
	_ = os.MkdirAll(d.Scratch, 0o700) // MkdirTemp reports what is wrong.
	scratch, err := os.MkdirTemp(d.Scratch, "dump-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	fetching, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	room := out.room
	go func() { stop(awaitCopyTime(fetching, scratch, room)) }()
	copying, cancel := poll.Extend(ctx, copyTime)
	defer cancel()
	err = work(fetching, copying, scratch)
	if err != nil && copying.Err() != nil {
		return errors.Join(errors.New("there was no time to copy the rest"), err)
	}
	return err
}

// awaitCopyTime blocks until ctx has only the time left that is needed to copy up to room bytes from root.
func awaitCopyTime(ctx context.Context, root string, room int64) error {
	deadline, limited := ctx.Deadline()
	for poll.Sleep(ctx, time.Second) == nil {
		// The first condition avoids walking the tree while there is time to copy the maximum size.
		if limited && time.Until(deadline) <= timeToCopy(room) && time.Until(deadline) <= timeToCopy(min(room, treeSize(root))) {
			return errors.New("stopped to leave time for copying what had been fetched")
		}
	}
	return context.Cause(ctx)
}

func timeToCopy(size int64) time.Duration {
	return time.Duration(float64(size) / copyRate * float64(time.Second))
}

// treeSize is how much of root a copy would read.
func treeSize(root string) int64 {
	names, _ := listFiles(root) // copyTree reports what cannot be read.
	return sizeToCopy(root, names)
}

func sizeToCopy(root string, names []string) (size int64) {
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(root, name)); err == nil {
			size += info.Size()
			if info.Size() > maxFile {
				size += maxFile // Its end is read twice.
			}
		}
	}
	return size
}

// copyTree copies the files beneath root, the most important first, since time or space may run out.
func copyTree(ctx context.Context, out *sink, root string) error {
	names, listErr := listFiles(root)
	sortBySize(root, names)
	sortByWorth(names)
	return errors.Join(listErr, copyFiles(ctx, out, root, names))
}

func copyFiles(ctx context.Context, out *sink, root string, names []string) error {
	for _, name := range names {
		err := context.Cause(ctx)
		source := filepath.Join(root, name)
		switch {
		case err != nil:
		case path.Base(name) == "secrets.yaml":
			err = out.write(name, func(w io.Writer) error { return listSecrets(w, source) })
		case path.Ext(name) == ".gz":
			err = out.recompress(ctx, name, source)
		default:
			err = out.copy(ctx, name, source)
			if err == nil && out.cut {
				err = context.Cause(ctx)
			}
		}
		if err != nil {
			return err
		}
	}
	return compressCut(ctx, out, root, names)
}

// compressCut saves a compressed full copy of each truncated file. It runs last, so that one huge log does not
// use up the time for the other files.
func compressCut(ctx context.Context, out *sink, root string, names []string) error {
	for _, file := range slices.Clone(out.files) {
		if !file.Cut || out.room <= 0 || path.Base(file.Path) == "secrets.yaml" || path.Ext(file.Path) == ".gz" || !slices.Contains(names, file.Path) {
			continue
		}
		if err := cmp.Or(out.compress(ctx, file.Path, filepath.Join(root, file.Path)), context.Cause(ctx)); err != nil {
			return err
		}
	}
	return nil
}

// listFiles returns the regular files beneath root, which need not exist.
func listFiles(root string) (names []string, err error) {
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			names = append(names, name)
		}
		if errors.Is(err, fs.ErrNotExist) { // A machine's directory goes once it has been copied.
			return nil
		}
		return err
	})
	return names, err
}

// sortBySize puts small files first, since a large one would hold them up.
func sortBySize(root string, names []string) {
	sizes := map[string]int64{}
	for _, name := range names {
		sizes[name] = sizeToCopy(root, []string{name})
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(sizes[a], sizes[b]) })
}

// controlPlaneLogs identify a control-plane machine, since kops names a machine's directory only by its ID or address.
var controlPlaneLogs = []string{"kube-apiserver.log", "etcd.log", "kube-controller-manager.log", "kube-scheduler.log"}

// sortByWorth puts the control plane's machines first, then the pods of kube-system, and then the machines that never
// joined, which kops names by their addresses.
func sortByWorth(names []string) {
	controlPlane := map[string]bool{}
	for _, name := range names {
		if machine, file, _ := strings.Cut(name, "/"); slices.Contains(controlPlaneLogs, file) {
			controlPlane[machine] = true
		}
	}
	rank := func(name string) int {
		machine, _, _ := strings.Cut(name, "/")
		switch _, err := netip.ParseAddr(machine); {
		case controlPlane[machine]:
			return 0
		case strings.HasPrefix(name, "cluster-info/kube-system/"):
			return 1
		case err == nil:
			return 2
		}
		return 3
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
}
