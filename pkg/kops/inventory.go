package kops

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"sigs.k8s.io/yaml"
)

// An Inventory holds the machines and load balancers that `kops toolbox dump` finds in the cloud.
type Inventory struct {
	Instances     []Instance
	LoadBalancers []LoadBalancer
}

// An Instance is one machine. Name is its ID on AWS, and SSHUser is "" if kops cannot infer it.
type Instance struct {
	Name, SSHUser string
	// KeyUser is the login for which the machine's metadata has the cluster's key, as on GCE, or "".
	KeyUser                           string `json:"-"`
	Roles                             []string
	PublicAddresses, PrivateAddresses []string
}

// A LoadBalancer is one of the cluster's.
type LoadBalancer struct {
	Name, DNSName string
}

// ReadInventory asks the cloud through kops. It needs no API server.
func (c Client) ReadInventory(ctx context.Context) (Inventory, error) {
	out, err := c.output(ctx, c.Dump(DumpOptions{}))
	if err != nil {
		return Inventory{}, err
	}
	return ParseInventory(out)
}

// ParseInventory reads what `kops toolbox dump` has printed.
func ParseInventory(out []byte) (Inventory, error) {
	var dump struct {
		Inventory
		Resources []json.RawMessage
	}
	if err := yaml.Unmarshal(out, &dump); err != nil {
		return Inventory{}, fmt.Errorf("reading kops' dump: %w", err)
	}
	users := keyUsers(dump.Resources)
	for i, instance := range dump.Instances {
		dump.Instances[i].KeyUser = users[instance.Name]
	}
	return dump.Inventory, nil
}

// keyUsers maps the name of each resource that has ssh-keys metadata, in the form USER:KEY, to its first user.
func keyUsers(resources []json.RawMessage) map[string]string {
	users := map[string]string{}
	for _, raw := range resources {
		var resource struct {
			Name     string
			Metadata struct{ Items []struct{ Key, Value string } }
		}
		_ = json.Unmarshal(raw, &resource) // Each kind of resource has a form of its own.
		for _, item := range resource.Metadata.Items {
			if user, _, found := strings.Cut(item.Value, ":"); found && item.Key == "ssh-keys" {
				users[resource.Name] = user
			}
		}
	}
	return users
}
