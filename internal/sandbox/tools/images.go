package tools

import (
	"context"
	"path/filepath"
)

const coreDNSVersion = "1.8.4"

var (
	testImages = tool{"test-images-" + KubernetesVersion, "about 4 minutes on 2 cores", installTestImages}
	coreDNS    = tool{"coredns-" + coreDNSVersion, "under a minute", func(ctx context.Context, dir string) error {
		return condaCreate(ctx, dir, "coredns="+coreDNSVersion)
	}}
)

// TestImage is the path of the program of one of Kubernetes' test images: agnhost or nonewprivs.
func (c Cache) TestImage(program string) string {
	return filepath.Join(c.Dir, testImages.name, program)
}

// CoreDNS is the path of CoreDNS.
func (c Cache) CoreDNS() string { return filepath.Join(c.Dir, coreDNS.name, "bin", "coredns") }

func installTestImages(ctx context.Context, dir string) error {
	const images = "k8s.io/kubernetes/test/images/"
	require, err := requireKubernetes(ctx, dir)
	if err != nil {
		return err
	}
	return inModule(ctx, dir, require, []string{"build", strip, "-o", ".", images + "agnhost", images + "nonewprivs"})
}
