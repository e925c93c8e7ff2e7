package release

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
)

func (c *Client) fetchKubectl(ctx context.Context, r Release, request TestRequest, dir string) (File, error) {
	failure := &Error{Wanted: "kubectl"}
	for _, address := range []string{r.BaseURL + "/bin/" + runtime.GOOS + "/" + runtime.GOARCH + "/kubectl", packageURL(r, "client")} {
		files, err := c.fetch(ctx, address, dir, "kubectl")
		if err == nil {
			return files[0], nil
		}
		failure.add(display(address), err)
	}
	if server, err := request.clusterRelease(ctx); err == nil {
		r = server
	}
	file, err := c.kubectlOnPath(ctx, r.Version)
	if err != nil {
		failure.add("PATH", err)
		return File{}, failure
	}
	return file, nil
}

func (c *Client) kubectlOnPath(ctx context.Context, serverVersion string) (File, error) {
	path := environ.Env(os.Environ()).LookPath("kubectl")
	if path == "" {
		return File{}, errors.New("it has no kubectl")
	}
	ctx, cancel := poll.Within(ctx, c.transport.Answer)
	defer cancel()
	out, err := proc.Command{Path: path, Args: []string{"version", "--client", "-o", "json"}}.Output(ctx)
	var answer struct{ ClientVersion struct{ GitVersion string } }
	if err != nil || json.Unmarshal(out, &answer) != nil {
		return File{}, fmt.Errorf("%s does not tell its version", path)
	}
	version := answer.ClientVersion.GitVersion
	if !withinOneMinor(version, serverVersion) {
		return File{}, fmt.Errorf("%s is %s, more than one minor version from %s", path, version, serverVersion)
	}
	return File{Path: path, Source: "PATH, as a fallback (" + version + ")"}, nil
}
