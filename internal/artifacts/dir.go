// Package artifacts writes a call's artifacts, so that no secret reaches them and no slow disk holds up a deletion.
package artifacts

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
)

const (
	// briefWait is how long a clean-up can spare for a file.
	briefWait = 2 * time.Second
	// maskingLimit is the time for the last pass over the artifacts, unless its context has less.
	maskingLimit = 10 * time.Minute
)

// A Dir is a call's artifacts directory.
type Dir struct {
	Path string
	// HasReport is set if the call writes the ReportFiles, and masks their values. Masking their text could change a key.
	HasReport bool

	writes Queue
	// traces are kops', and others are all other files. Both are nil before BeginMasking.
	traces, others *masking
}

// Write saves a masked copy of a text that nothing depends on. It waits only briefly, whether or not ctx has ended.
func (d *Dir) Write(ctx context.Context, name string, text []byte) error {
	return d.write(ctx, name, text, redact.New(nil).Writer)
}

// WriteJSON is Write for value as indented JSON.
func (d *Dir) WriteJSON(ctx context.Context, name string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return fmt.Errorf("encoding %s: %w", name, err)
	}
	return d.write(ctx, name, append(text, '\n'), redact.New(nil).JSONWriter)
}

func (d *Dir) write(ctx context.Context, name string, text []byte, mask func(io.Writer) io.WriteCloser) error {
	var masked bytes.Buffer
	w := mask(&masked)
	_, err := w.Write(text)
	if err := errors.Join(err, w.Close()); err != nil {
		return fmt.Errorf("masking %s: %w", name, err)
	}
	ctx, cancel := poll.Within(context.WithoutCancel(ctx), briefWait)
	defer cancel()
	path := filepath.Join(d.Path, name)
	err = d.writes.Do(ctx, func() error { return safefile.Write(path, masked.Bytes(), 0o644) })
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return err
}

// BeginMasking notes which files are older than the call. Those are left alone, as is a kubeconfig that env names.
func (d *Dir) BeginMasking(env environ.Env, runDir string) {
	traces := filepath.Join(d.Path, Traces)
	d.traces = beginMasking(maskOptions{Dir: traces})
	if isShared(env, d.Path) {
		klog.Warningf("the tester's files in %s are not masked, since other programs write there too: give --artifacts a folder of its own", d.Path)
		return
	}
	spared := append(env.Kubeconfigs(), traces, filepath.Join(d.Path, testresults.OtherClusters), env.StateDir(), env.CacheDir())
	if d.HasReport {
		for _, name := range reportFiles {
			spared = append(spared, filepath.Join(d.Path, name))
		}
	}
	d.others = beginMasking(maskOptions{Dir: d.Path, Programs: runDir, Spared: spared})
}

// isShared reports whether dir holds the working, the home or the temporary directory, whose new files may be anybody's.
func isShared(env environ.Env, dir string) bool {
	return slices.ContainsFunc([]string{env.Path("."), env.Get("HOME"), os.TempDir()}, func(other string) bool {
		beneath, err := filepath.Rel(dir, other)
		return err == nil && filepath.IsLocal(beneath)
	})
}

// MaskFiles masks other programs' files in the background, since Down may be next. No program may be writing them any
// more. learn runs first, and may add known values.
func (d *Dir) MaskFiles(learn func(context.Context)) {
	if d.others != nil {
		d.others.Start(learn)
	}
}

// MaskTraces masks kops' traces, which hold its arguments, in the background.
func (d *Dir) MaskTraces() {
	if d.traces != nil {
		d.traces.Start(nil)
	}
}

// Trust spares masking a file that was masked as it was written.
func (d *Dir) Trust(name string) {
	if d.others != nil {
		d.others.Trust(name)
	}
}

// FinishMasking masks the new files. If ctx ends first, it removes those that it has not masked.
func (d *Dir) FinishMasking(ctx context.Context) {
	ctx, cancel := poll.Within(ctx, maskingLimit)
	defer cancel()
	for _, m := range []*masking{d.others, d.traces} {
		if m == nil {
			continue
		}
		if err := m.Finish(ctx); err != nil {
			klog.Warning(err)
		}
	}
}
