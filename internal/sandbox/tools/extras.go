package tools

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

// TerraformVersion is the version of Terraform that the sandbox serves.
const TerraformVersion = "1.15.5"

const (
	providerVersion = "6.46.0"
	terraformZip    = "terraform.zip"
)

var (
	terraform = tool{"terraform-" + TerraformVersion + "-aws-" + providerVersion, "about a minute", installTerraform}
	fakeGCS   = tool{"fake-gcs-server-1.56.1", "about 2 minutes", goTool("github.com/fsouza/fake-gcs-server", "v1.56.1")}
	boskos    = tool{"boskos-e9e53220ffb6", "about 4 minutes", goTool("sigs.k8s.io/boskos/cmd/boskos", "v0.0.0-20250612085457-e9e53220ffb6")}
	linters   = tool{"golangci-lint-2.12.2-actionlint-1.7.12", "under a minute", func(ctx context.Context, dir string) error {
		return condaCreate(ctx, dir, "golangci-lint=2.12.2", "actionlint=1.7.12")
	}}
)

// TerraformPackage is the path of a zip archive laid out like Terraform's.
func (c Cache) TerraformPackage() string { return filepath.Join(c.Dir, terraform.name, terraformZip) }

// TerraformProviders is the path of a mirror that holds the AWS provider.
func (c Cache) TerraformProviders() string { return filepath.Join(c.Dir, terraform.name, "plugins") }

// FakeGCS is the path of fake-gcs-server.
func (c Cache) FakeGCS() string { return filepath.Join(c.Dir, fakeGCS.name, fakeGCS.name) }

// Boskos is the path of Boskos.
func (c Cache) Boskos() string { return filepath.Join(c.Dir, boskos.name, boskos.name) }

// Linters is the directory of golangci-lint and actionlint.
func (c Cache) Linters() string { return filepath.Join(c.Dir, linters.name, "bin") }

func installTerraform(ctx context.Context, dir string) error {
	if err := condaCreate(ctx, dir, "terraform="+TerraformVersion, "terraform-provider-aws="+providerVersion); err != nil {
		return err
	}
	err := safefile.Fill(filepath.Join(dir, terraformZip), 0o644, func(w io.Writer) error {
		program, err := os.ReadFile(filepath.Join(dir, "bin", "terraform"))
		if err != nil {
			return err
		}
		archive := zip.NewWriter(w)
		member, err := archive.CreateHeader(&zip.FileHeader{Name: "terraform"})
		if err == nil {
			_, err = member.Write(program)
		}
		return errors.Join(err, archive.Close())
	})
	if err != nil {
		return fmt.Errorf("packing terraform: %w", err)
	}
	return writeChecksum(filepath.Join(dir, terraformZip))
}
