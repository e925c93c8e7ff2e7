package deployer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kubetest2kops/kubetest2-kops/internal/downloads"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

func (p *plan) kopsSpec() string { return cmp.Or(p.KopsVersionMarker, p.KopsVersion) }

func (r *run) resolveKops(ctx context.Context) error {
	resolved, err := r.releases.Kops(ctx, release.Request{Spec: r.kopsSpec(), Pinned: r.pins().Kops, AllowFallback: r.AllowVersionFallback})
	if err != nil {
		return err
	}
	downloads.Announce(ctx, "kops", resolved)
	r.change(func(rec *record.Record) { rec.Kops, rec.NodeupURL = resolved, "" })
	return nil
}

// getKops makes the kops of the flags, or of the record's version, ready to run.
func (r *run) getKops(ctx context.Context) error {
	if r.KopsBinaryPath != "" {
		if err := r.useKops(ctx, r.KopsBinaryPath); err != nil {
			return fmt.Errorf("--kops-binary-path: %w", err)
		}
		return nil
	}
	file, err := r.releases.FetchKops(ctx, r.current().Kops, r.runDir)
	if err != nil {
		return err
	}
	downloads.AnnounceFile(ctx, "kops", file)
	return r.useKops(ctx, file.Path)
}

// useKops also puts the binary in the run directory, which is first on the tester's PATH.
func (r *run) useKops(ctx context.Context, path string) error {
	client := r.kops()
	client.Path = path
	version, err := client.ReadVersion(ctx)
	if err != nil {
		return err
	}
	if err := safefile.Link(path, filepath.Join(r.runDir, "kops")); err != nil {
		return fmt.Errorf("putting kops in the run directory: %w", err)
	}
	r.change(func(rec *record.Record) { rec.KopsPath, r.kopsVersion, r.hasKops = path, version, true })
	if r.current().Kops.Version == "" {
		step.Note(ctx, "kops-version", version.String())
		step.Note(ctx, "kops-version-source", path)
	}
	return r.export()
}

// findKops is for verbs other than Up, which make do with any kops: that of the
// flags, that of the record, or one on PATH.
func (r *run) findKops(ctx context.Context) error {
	if r.hasKops {
		return nil
	}
	var errs []error
	if r.kopsSpec()+r.KopsBinaryPath != "" {
		var err error
		if r.kopsSpec() != "" {
			err = r.resolveKops(ctx)
		} else {
			r.change(func(rec *record.Record) { rec.Kops, rec.NodeupURL = release.Release{}, "" })
		}
		if err == nil {
			if err = r.getKops(ctx); err == nil {
				return nil
			}
		}
		errs = append(errs, err)
	}
	for _, path := range []string{r.earlier.KopsPath, r.env.Get("KOPS"), r.env.LookPath("kops")} {
		if _, err := os.Stat(path); err == nil && r.useKops(ctx, path) == nil {
			return nil
		}
	}
	if errs == nil && r.earlier.Kops.Version != "" {
		return r.getKops(ctx)
	}
	return cmp.Or(errors.Join(errs...), errors.New("no kops was given with --kops-version or --kops-binary-path, and none is on PATH"))
}

// kops returns a client with the run's present environment.
func (r *run) kops() kops.Client {
	r.mu.Lock()
	defer r.mu.Unlock()
	return kops.Client{
		Commands: kops.Commands{Cluster: r.name, Version: r.kopsVersion},
		Path:     r.record.KopsPath, Env: r.variables(r.record, r.kopsVersion),
	}
}
