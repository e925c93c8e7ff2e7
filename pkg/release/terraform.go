package release

import (
	"archive/zip"
	"context"
	"fmt"
	"io"
	"regexp"
	"runtime"
)

// terraformZip matches Terraform's downloads, whose checksums are in one file for each version.
var terraformZip = regexp.MustCompile(`(terraform_[^/_]+)_\w+\.zip$`)

// FetchTerraform puts a release of Terraform in dir, or leaves it in the cache if dir is "".
func (c *Client) FetchTerraform(ctx context.Context, version, dir string) (File, error) {
	v, ok := namedVersion(version)
	if !ok {
		return File{}, fmt.Errorf("%q is not a version of Terraform, such as 1.5.5", version)
	}
	files, err := c.fetch(ctx, fmt.Sprintf("https://releases.hashicorp.com/terraform/%s/terraform_%[1]s_%s_%s.zip", v, runtime.GOOS, runtime.GOARCH), dir, "terraform")
	if err != nil {
		return File{}, err
	}
	return files[0], nil
}

// unzip copies the named programs from the top of a zip archive into drafts.
func unzip(_ context.Context, archive *io.SectionReader, drafts map[string]*draft) error {
	files, err := zip.NewReader(archive, archive.Size())
	if err != nil {
		return refuse(fmt.Errorf("the file is not a zip archive: %w", err))
	}
	for name, d := range drafts {
		member, err := files.Open(name)
		if err != nil {
			return refuse(fmt.Errorf("reading the archive: %w", err))
		}
		n, err := io.Copy(d, io.LimitReader(member, maxMember+1))
		if member.Close(); err == nil && n > maxMember {
			err = fmt.Errorf("it is over the limit of %d GiB", maxMember>>30)
		}
		if err != nil {
			return refuse(fmt.Errorf("unpacking %s: %w", name, err))
		}
	}
	return nil
}
