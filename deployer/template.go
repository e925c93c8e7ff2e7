package deployer

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kubetest2kops/kubetest2-kops/internal/manifest"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// templateValues are upstream's, which templates rely on.
type templateValues struct {
	CloudProvider     string   `json:"cloudProvider"`
	ClusterName       string   `json:"clusterName"`
	KubernetesVersion string   `json:"kubernetesVersion"`
	PublicIP          string   `json:"publicIP"`
	StateStore        string   `json:"stateStore"`
	DiscoveryStore    string   `json:"discoveryStore"`
	Zones             []string `json:"zones"`
	Region            string   `json:"region"`
	SSHPublicKey      string   `json:"sshPublicKey"`
	Project           string   `json:"project,omitempty"`
}

func (r *run) createFromTemplate(ctx context.Context, client kops.Client) error {
	publicKey, err := os.ReadFile(r.found.publicKey)
	if err != nil {
		return err
	}
	values := templateValues{
		CloudProvider: r.cloudName, ClusterName: r.name, KubernetesVersion: r.found.kubernetes, PublicIP: r.found.adminAccess,
		StateStore: r.state.URL, DiscoveryStore: r.discovery.URL, Zones: r.found.zones, Project: r.project(), SSHPublicKey: string(publicKey),
	}
	if r.cloudName == "aws" || r.cloudName == "gce" {
		values.Region = r.current().Region
	}
	valuesPath, manifestPath := r.templateFiles()
	if err := safefile.WriteJSON(valuesPath, values, 0o600); err != nil {
		return err
	}
	if err := r.runKops(ctx, client.Render(r.TemplatePath, valuesPath, manifestPath), false); err != nil {
		return err
	}
	rendered, err := os.ReadFile(manifestPath)
	if err == nil {
		rendered, err = manifest.Label(rendered, r.name, r.ownLabels())
	}
	if err != nil {
		return fmt.Errorf("--template-path: what %s renders: %w", r.TemplatePath, err)
	}
	if err := safefile.Write(manifestPath, rendered, 0o600); err != nil {
		return err
	}
	if err := r.runKops(ctx, client.CreateFrom(manifestPath), false); err != nil {
		return err
	}
	return r.runKops(ctx, client.Preview(), true)
}

// templateFiles are not in the run directory, which may be among the artifacts: a manifest can hold secrets.
func (r *run) templateFiles() (valuesPath, manifestPath string) {
	dir := r.records.Dir(r.name)
	return filepath.Join(dir, "values.yaml"), filepath.Join(dir, "manifest.yaml")
}
