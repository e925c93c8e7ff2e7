// Package terraform creates and destroys a cluster's cloud resources with Terraform, for Up and Down.
package terraform

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// stopWait lets Terraform save its state after a signal.
const stopWait = 30 * time.Second

var (
	initArgs    = []string{"init", "-input=false", "-no-color"}
	applyArgs   = []string{"apply", "-auto-approve", "-input=false", "-no-color"}
	destroyArgs = []string{"destroy", "-auto-approve", "-input=false", "-no-color"}
)

// dir is beside the run record, so that Terraform's state outlives the process.
func dir(s *run.State) string { return s.OrPlaceholder(s.File("terraform"), "<directory>") }

// Install downloads or finds the Terraform that the flags name.
func Install(ctx context.Context, s *run.State) error {
	p := s.Plan
	// A bare name, such as tofu, is looked for on PATH.
	path := cmp.Or(p.Environ.LookPath(p.TerraformBinaryPath), p.Environ.Path(p.TerraformBinaryPath))
	if p.TerraformVersion != "" {
		file, err := s.Releases.FetchTerraform(ctx, p.TerraformVersion, p.RunDir)
		if err != nil {
			return err
		}
		release.AnnounceFile(ctx, "terraform", file)
		path = file.Path
	} else if _, err := os.Stat(path); err != nil {
		return fmt.Errorf("--terraform-binary-path: %w", err)
	}
	s.Update(func(rec *record.Record) { rec.TerraformPath = path })
	return nil
}

// execute passes Terraform's standard output to see, if that is not nil.
func execute(ctx context.Context, s *run.State, args []string, see func(lines []byte)) error {
	command := proc.Command{Path: s.Record().TerraformPath, Args: args, Dir: dir(s), Base: s.Environ(), StopWait: stopWait}
	klog.V(2).Info("$ ", command)
	log := s.Artifacts.OpenLog("terraform.log", command.String())
	defer log.Close()
	command.Stdout = log.Writer(see)
	command.Stderr = log.Writer(nil)
	return command.RunContained(ctx)
}

// kopsArgs are the kops commands before and after Terraform's.
func kopsArgs(s *run.State) (write, export []string) {
	client := s.Kops.Client()
	return client.WriteTerraform(dir(s)), client.ExportKubeconfig(s.Plan.AdminLifetime())
}

// ApplyCommands are the command lines of Apply.
func ApplyCommands(s *run.State) []string {
	write, export := kopsArgs(s)
	return slices.Concat(shell.Commands("kops", write), shell.Commands(s.Record().TerraformPath, initArgs, applyArgs), shell.Commands("kops", export))
}

// Apply replaces `kops update cluster --yes`.
func Apply(ctx context.Context, s *run.State) error {
	// Any state here is that of a cluster that Up has just removed.
	if err := os.RemoveAll(dir(s)); err != nil {
		return err
	}
	write, export := kopsArgs(s)
	if err := s.Kops.Run(ctx, write); err != nil {
		return err
	}
	initErr := execute(ctx, s, initArgs, nil)
	for _, name := range []string{"kubernetes.tf", ".terraform.lock.hcl"} {
		if data, err := os.ReadFile(filepath.Join(dir(s), name)); err == nil {
			_ = s.Artifacts.Write(ctx, filepath.Join("terraform", name), data) // The copies are only for people to read.
		}
	}
	if initErr != nil {
		return initErr
	}
	if err := execute(ctx, s, applyArgs, nil); err != nil {
		return err
	}
	return s.Kops.Run(ctx, export)
}

// HasState reports whether Terraform may have created something for the cluster.
func HasState(s *run.State) bool {
	_, err := os.Stat(filepath.Join(dir(s), "terraform.tfstate"))
	return !errors.Is(err, fs.ErrNotExist)
}

// DestroyCommands are the command lines of Destroy.
func DestroyCommands(s *run.State) []string {
	return shell.Commands(s.Record().TerraformPath, destroyArgs)
}

// Destroy returns how many resources Terraform deleted, even with an error.
func Destroy(ctx context.Context, s *run.State) (deleted int, err error) {
	if _, err := os.Stat(s.Record().TerraformPath); err != nil {
		if err := Install(ctx, s); err != nil {
			return 0, err
		}
	}
	err = execute(ctx, s, destroyArgs, func(lines []byte) { deleted += bytes.Count(lines, []byte(": Destruction complete")) })
	return deleted, err
}
