package tools

import (
	"context"
	"path/filepath"
)

// externalDNSVersion is the one that the manifest of KopsVersion names.
const externalDNSVersion = "0.14.1"

var (
	externalDNS   = tool{"external-dns-" + externalDNSVersion, "about 5 minutes on 2 cores", goTool("sigs.k8s.io/external-dns", "v"+externalDNSVersion)}
	dnsController = tool{"dns-controller-" + KopsVersion, "about 2 minutes on 2 cores", buildDNSController}
)

func buildDNSController(ctx context.Context, dir string) error {
	return inModule(ctx, dir, []string{"install", strip, "k8s.io/kops/dns-controller/cmd/dns-controller@v" + KopsVersion})
}

// ExternalDNS is the path of external-dns.
func (c Cache) ExternalDNS() string { return filepath.Join(c.Dir, externalDNS.name, externalDNS.name) }

// DNSController is the path of kops' dns-controller.
func (c Cache) DNSController() string {
	return filepath.Join(c.Dir, dnsController.name, "dns-controller")
}
