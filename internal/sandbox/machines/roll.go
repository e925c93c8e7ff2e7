package machines

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"path"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

// noteMachines records the members that are new to the cluster, and finds their versions.
func (c *cluster) noteMachines(ctx context.Context, members []machine) {
	for _, m := range members {
		if _, known := c.originals[m.Group]; !known {
			c.originals[m.Group] = m
		}
		if m.Template != c.originals[m.Group].Template && !c.isReplacement(m) {
			c.replacements[m.BootID] = time.Now()
			c.reach(Replacing)
		}
		if c.versions[m.ConfigHash] == "" {
			// Like nodeup, the machine tries again until the state store has its configuration.
			version, err := c.readVersion(ctx, m)
			if c.versions[m.ConfigHash] = version; err != nil && c.isReplacement(m) && ctx.Err() == nil {
				c.fleet.Say("%s cannot boot yet: %v", m.ID, err)
			}
		}
	}
}

// isReplacement reports whether m has another template than its group's first machine had.
func (c *cluster) isReplacement(m machine) bool { return !c.replacements[m.BootID].IsZero() }

// readVersion returns the version of Kubernetes that a machine reports. Its template does not name the version, but has
// the hash of a file that does.
func (c *cluster) readVersion(ctx context.Context, m machine) (string, error) {
	file := path.Join("igconfig", strings.Replace(m.Role, "api-server", "apiserver", 1), m.Group, "nodeupconfig.yaml")
	data, err := c.readFile(ctx, file)
	if err != nil {
		return "", err
	}
	if sum := sha256.Sum256(data); m.ConfigHash != base64.StdEncoding.EncodeToString(sum[:]) {
		return "", fmt.Errorf("%s does not have the hash that its template expects", file)
	}
	var config struct{ KubernetesVersion string }
	if err := yaml.Unmarshal(data, &config); err != nil {
		return "", fmt.Errorf("parsing %s: %w", file, err)
	}
	return cmp.Or(tools.VersionIn(config.KubernetesVersion), tools.KubernetesVersion), nil
}

// lacksServer reports whether a fault keeps a control-plane machine from starting its API server.
func (c *cluster) lacksServer(m machine) bool {
	return c.isReplacement(m) && c.fleet.Faults.Trigger(fault.NewControlPlaneDown)
}

// kubeletVersion returns the version that a machine's Node registers with.
func (c *cluster) kubeletVersion(m machine) string {
	if m.Role == "node" && c.isReplacement(m) && (c.staleKubelet == "" || c.staleKubelet == m.BootID) && c.fleet.Faults.Trigger(fault.KubeletStaysOld) {
		c.staleKubelet, m = m.BootID, c.originals[m.Group]
	}
	return c.versions[m.ConfigHash]
}
