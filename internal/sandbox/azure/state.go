package azure

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
)

// Scheme starts the URL of a state store.
const Scheme = "azureblob://"

// ReadState returns the machines and the load balancers.
func (s *Server) ReadState(context.Context) (emulated.State, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advance()
	state := emulated.State{Balancers: map[string]string{}}
	for _, r := range s.within("", "virtualMachines") {
		state.Instances = append(state.Instances, *r.machine)
	}
	for _, balancer := range s.within("", "loadBalancers") {
		for _, f := range s.frontendsOf(balancer) {
			address := f.Properties.PrivateIPAddress
			if public := f.Properties.PublicIPAddress; public != nil {
				public.read("ipAddress", &address)
			}
			state.Balancers[address] = balancer.Tags["KubernetesCluster"]
		}
	}
	return state, nil
}

// ReadFile returns a blob.
func (s *Server) ReadFile(url string) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, exists := s.blobs[strings.TrimPrefix(url, Scheme)]
	if !exists {
		return nil, fmt.Errorf("%s: %w", url, fs.ErrNotExist)
	}
	return found.data, nil
}

// Inventory lists every resource and blob.
func (s *Server) Inventory(context.Context) (all []emulated.Resource, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advance()
	for _, r := range s.resources {
		all = append(all, emulated.Resource{Kind: "azure-" + r.collection(), ID: strings.TrimPrefix(r.ID, "/subscriptions/"+Subscription+"/")})
	}
	for key := range s.blobs {
		all = append(all, emulated.Resource{Kind: "azure-blobs", ID: key})
	}
	return all, nil
}

// Add creates a resource from its JSON, at a path beneath the subscription. No fault applies.
func (s *Server) Add(path, object string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var r resource
	if err := json.Unmarshal([]byte(object), &r); err != nil {
		return fmt.Errorf("adding %s: %w", path, err)
	}
	if refusal := s.put("/subscriptions/"+Subscription+"/"+path, &r); refusal != nil {
		return errors.New(refusal.Message)
	}
	return nil
}

// DeleteBlobs deletes those whose URLs start with prefix.
func (s *Server) DeleteBlobs(prefix string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.blobs, func(key string, _ blob) bool { return strings.HasPrefix(Scheme+key, prefix) })
}
