package deployer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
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
	manifest, err := os.ReadFile(manifestPath)
	if err == nil {
		manifest, err = labelManifest(manifest, r.name, r.ownLabels())
	}
	if err != nil {
		return fmt.Errorf("--template-path: what %s renders: %w", r.TemplatePath, err)
	}
	if err := safefile.Write(manifestPath, manifest, 0o600); err != nil {
		return err
	}
	if err := r.runKops(ctx, client.CreateFrom(manifestPath), false); err != nil {
		return err
	}
	return r.runKops(ctx, client.Preview(), true)
}

// templateFiles are not in the run directory, which may be among the artifacts: a manifest can hold secrets.
func (r *run) templateFiles() (values, manifest string) {
	dir := r.records.Dir(r.name)
	return filepath.Join(dir, "values.yaml"), filepath.Join(dir, "manifest.yaml")
}

// labelManifest adds labels to the cloud labels of the Cluster in a manifest.
// The template's own labels win, except for those that say which run this is.
func labelManifest(manifest []byte, cluster string, labels map[string]string) ([]byte, error) {
	var out bytes.Buffer
	decoder, encoder := yaml.NewDecoder(bytes.NewReader(manifest)), yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	labelled := false
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if len(document.Content) == 0 || document.Content[0].Kind != yaml.MappingNode {
			continue
		}
		if root := document.Content[0]; field(root, "kind").Value == "Cluster" {
			// Clean-up goes by the name, and would miss a cluster that has another.
			if name := field(field(root, "metadata"), "name").Value; name != cluster {
				return nil, fmt.Errorf("the cluster is named %q and not %s; write {{.clusterName}}, or give --cluster-name", name, cluster)
			}
			cloudLabels := field(field(root, "spec"), "cloudLabels")
			for _, key := range slices.Sorted(maps.Keys(labels)) {
				if value := field(cloudLabels, key); value.Kind == 0 || owner.Reserved(key) {
					value.SetString(labels[key])
				}
			}
			labelled = true
		}
		if err := encoder.Encode(&document); err != nil {
			return nil, err
		}
	}
	if !labelled {
		return nil, errors.New("it holds no object of kind Cluster")
	}
	err := encoder.Close()
	return out.Bytes(), err
}

// field returns the value of key in a mapping, adding an empty one if need be. What is no mapping becomes one.
func field(mapping *yaml.Node, key string) *yaml.Node {
	if mapping.Kind == yaml.AliasNode {
		*mapping = yaml.Node{Kind: mapping.Alias.Kind, Content: slices.Clone(mapping.Alias.Content)}
	}
	if mapping.Kind != yaml.MappingNode {
		*mapping = yaml.Node{Kind: yaml.MappingNode}
	}
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	value := &yaml.Node{}
	mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value)
	return value
}
