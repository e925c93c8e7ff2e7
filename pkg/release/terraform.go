package release

import (
	"context"
	"fmt"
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
