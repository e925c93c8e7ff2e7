package deployer

import (
	"context"
	"fmt"
	"os"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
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

// A templateRun is the files and the kops commands that create a cluster from --template-path.
type templateRun struct {
	values, manifest        string
	render, create, preview []string
}

// template keeps the files out of the run directory, which may be among the artifacts, because a manifest can hold secrets.
func (u *up) template() templateRun {
	s, client := u.s, u.s.Kops.Client()
	t := templateRun{values: s.OrPlaceholder(s.File("values.yaml"), "<values>"), manifest: s.OrPlaceholder(s.File("manifest.yaml"), "<manifest>")}
	t.render = client.Render(u.p.TemplatePath, t.values, t.manifest)
	t.create = client.CreateFrom(t.manifest)
	t.preview = client.Preview()
	return t
}

func (u *up) createFromTemplate(ctx context.Context) error {
	s, p, r, t := u.s, u.p, u.s.Resolved, u.template()
	publicKey, err := os.ReadFile(r.PublicKey)
	if err != nil {
		return err
	}
	values := templateValues{
		CloudProvider: p.CloudName, ClusterName: p.Name, KubernetesVersion: r.Kubernetes, PublicIP: r.AdminAccess,
		StateStore: r.Stores.State.URL, DiscoveryStore: r.Stores.Discovery.URL, Zones: r.Zones, Project: r.Project, SSHPublicKey: string(publicKey),
	}
	if p.Traits.TemplatesGetRegion {
		values.Region = s.Record().Region
	}
	if err := safefile.WriteJSON(t.values, values, 0o600); err != nil {
		return err
	}
	if err := s.Kops.Run(ctx, t.render); err != nil {
		return err
	}
	rendered, err := os.ReadFile(t.manifest)
	if err == nil {
		rendered, err = labelManifest(rendered, p.Name, p.RunLabels(r))
	}
	if err != nil {
		return fmt.Errorf("--template-path: what %s renders: %w", p.TemplatePath, err)
	}
	if err := safefile.Write(t.manifest, rendered, 0o600); err != nil {
		return err
	}
	if err := s.Kops.Run(ctx, t.create); err != nil {
		return err
	}
	return u.runPreview(ctx, t.preview)
}
