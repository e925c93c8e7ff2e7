package deployer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// labelManifest adds labels to the cloud labels of the Cluster in a manifest.
// The template's own labels win, except for those that say which run this is.
func labelManifest(manifest []byte, cluster string, labels map[string]string) ([]byte, error) {
	var out bytes.Buffer
	decoder := yaml.NewDecoder(bytes.NewReader(manifest))
	encoder := yaml.NewEncoder(&out)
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
			// Clean-up searches by the name, and would miss a cluster that has another.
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

// field returns the value of key in a mapping, adding an empty one if need be. It replaces a node that is not a mapping.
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
