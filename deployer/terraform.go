package deployer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/downloads"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// terraformStopWait lets Terraform save its state after a signal.
const terraformStopWait = 30 * time.Second

var (
	terraformInit    = []string{"init", "-input=false", "-no-color"}
	terraformApply   = []string{"apply", "-auto-approve", "-input=false", "-no-color"}
	terraformDestroy = []string{"destroy", "-auto-approve", "-input=false", "-no-color"}
)

func (p *plan) usesTerraform() bool { return p.TerraformVersion+p.TerraformBinaryPath != "" }

// terraformDir is beside the run record, so that the state outlives the process.
func (r *run) terraformDir() string { return filepath.Join(r.records.Dir(r.name), "terraform") }

func (r *run) getTerraform(ctx context.Context) error {
	// A bare name, such as tofu, is looked for on PATH.
	path := cmp.Or(r.env.LookPath(r.TerraformBinaryPath), r.env.Path(r.TerraformBinaryPath))
	if r.TerraformVersion != "" {
		file, err := r.releases.FetchTerraform(ctx, r.TerraformVersion, r.runDir)
		if err != nil {
			return err
		}
		downloads.AnnounceFile(ctx, "terraform", file)
		path = file.Path
	} else if _, err := os.Stat(path); err != nil {
		return fmt.Errorf("--terraform-binary-path: %w", err)
	}
	r.change(func(rec *record.Record) { rec.TerraformPath = path })
	return nil
}

func (r *run) terraform(ctx context.Context, args []string) error {
	command := proc.Command{Path: r.current().TerraformPath, Args: args, Dir: r.terraformDir(), StopWait: terraformStopWait}
	klog.V(2).Info("$ ", command)
	log := r.openLog("terraform.log", command.String())
	defer log.Close()
	command.Stdout, command.Stderr = log.also(nil), log.also(nil)
	return command.Run(ctx)
}

// applyTerraform takes the place of `kops update cluster --yes`.
func (r *run) applyTerraform(ctx context.Context) error {
	dir := r.terraformDir()
	// Any state here is that of a cluster that the clean-up has just removed.
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	client := r.kops()
	if err := r.runKops(ctx, client.WriteTerraform(dir), false); err != nil {
		return err
	}
	initErr := r.terraform(ctx, terraformInit)
	for _, name := range []string{"kubernetes.tf", ".terraform.lock.hcl"} {
		if data, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
			_ = safefile.Write(filepath.Join(r.artifacts, "terraform", name), data, 0o644) // They are only for reading.
		}
	}
	if initErr != nil {
		return initErr
	}
	if err := r.terraform(ctx, terraformApply); err != nil {
		return err
	}
	return r.runKops(ctx, client.ExportKubeconfig(r.adminLifetime()), false)
}

func (r *run) hasTerraformState() bool {
	_, err := os.Stat(filepath.Join(r.terraformDir(), "terraform.tfstate"))
	return !errors.Is(err, fs.ErrNotExist)
}

// destroyTerraform only warns of a failure, and leaves time, since kops and the sweeper follow.
func (r *run) destroyTerraform(ctx context.Context) error {
	ctx, cancel := withinHalf(ctx)
	defer cancel()
	if _, err := os.Stat(r.current().TerraformPath); err != nil {
		if err := r.getTerraform(ctx); err != nil {
			return step.Warn(err)
		}
	}
	return step.Warn(r.terraform(ctx, terraformDestroy))
}
