package google

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/dns/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
)

var armMachine = regexp.MustCompile(`^(t2a|c4a|n4a)-`)

// ReadState implements emulated.Cloud.
func (s *Server) ReadState(context.Context) (emulated.State, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.compute.advance()
	state := emulated.State{Balancers: map[string]string{}, Zones: []emulated.Zone{{ID: ZoneID, Name: Zone + "."}}}
	clusters := map[string]string{}
	for _, r := range s.compute.all(func(r *resource) bool { return r.name == "instances" }) {
		machine := machineOf(r)
		state.Instances = append(state.Instances, machine)
		clusters[r.project()+" "+as[compute.Instance](r).Labels[clusterLabel]] = machine.Cluster
	}
	for _, r := range s.compute.all(func(r *resource) bool { return r.name == "forwardingRules" }) {
		rule := as[compute.ForwardingRule](r)
		if cluster := clusters[r.project()+" "+rule.Labels[clusterLabel]]; cluster != "" {
			state.Balancers[rule.IPAddress] = cluster
		}
	}
	for _, r := range s.dns.records {
		state.Zones[0].Records = append(state.Zones[0].Records, emulated.Record{Name: r.Name, Type: r.Type, TTL: uint32(r.Ttl), Values: r.Rrdatas})
	}
	return state, nil
}

const clusterLabel = "k8s-io-cluster-name"

func machineOf(r *resource) emulated.Instance {
	instance := as[compute.Instance](r)
	zone := path.Base(instance.Zone)
	m := emulated.Instance{
		ID: instance.Name, Region: r.region(), Zone: zone, State: strings.ToLower(instance.Status),
		ProviderID: "gce://" + r.project() + "/" + zone + "/" + instance.Name,
		Cluster:    metadataOf(instance, "cluster-name"), Group: instance.Labels["k8s-io-instance-group"],
		Role:     emulated.RoleOf(instance.Labels, "k8s-io-role-"),
		Template: metadataOf(instance, "instance-template"), BootID: fmt.Sprint(instance.Name, "-", instance.Id),
	}
	m.SSHUser, m.SSHKey = loginOf(instance)
	if armMachine.MatchString(path.Base(instance.MachineType)) {
		m.Arch = "arm64"
	}
	m.ReadUserData(metadataOf(instance, "user-data") + metadataOf(instance, "startup-script"))
	for _, nic := range instance.NetworkInterfaces {
		m.PrivateIP = nic.NetworkIP
		for _, access := range nic.AccessConfigs {
			m.PublicIP = access.NatIP
		}
	}
	return m
}

// WriteRecords implements emulated.Cloud.
func (s *Server) WriteRecords(_ context.Context, _, _ string, records []emulated.Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var change dns.Change
	for _, r := range records {
		added := &dns.ResourceRecordSet{Name: r.Name, Type: r.Type, Ttl: int64(r.TTL), Rrdatas: r.Values}
		change.Additions = append(change.Additions, added)
		if i := slices.IndexFunc(s.dns.records, func(old *dns.ResourceRecordSet) bool { return recordKey(old) == recordKey(added) }); i >= 0 {
			change.Deletions = append(change.Deletions, s.dns.records[i])
		}
	}
	return s.dns.apply(change)
}

// Add creates a Compute resource, such as a *compute.Disk, in a directory such as projects/P/zones/Z/disks.
// No fault applies, and the call log does not show it. It returns the resource's link.
func (s *Server) Add(directory string, object any) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	added, err := s.compute.addObject(directory, object)
	if err != nil {
		return "", err
	}
	s.compute.advance()
	return linkPrefix + added.path, nil
}

// ofCluster matches the objects in a folder that is named like a cluster, and the locks beside it.
var ofCluster = regexp.MustCompile(`\.[a-z]+/|-lock$`)

// Inventory lists everything in all projects, except staged builds and markers, which a job is meant to leave.
func (s *Server) Inventory(ctx context.Context) (all []emulated.Resource, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.compute.advance()
	for _, r := range s.compute.resources {
		all = append(all, emulated.Resource{Kind: "gce-" + r.name, Region: r.region(), ID: r.project() + "/" + path.Base(r.path)})
	}
	for email := range s.iam.accounts {
		all = append(all, emulated.Resource{Kind: "gce-serviceAccounts", ID: email})
	}
	for on, p := range s.policies() {
		for _, binding := range p.Bindings {
			for _, member := range binding.Members {
				all = append(all, emulated.Resource{Kind: "gce-bindings", ID: on + " " + binding.Role + " " + member})
			}
		}
	}
	for _, r := range s.dns.records {
		all = append(all, emulated.Resource{Kind: "gce-records", ID: recordKey(r)})
	}
	for name := range s.buckets {
		all = append(all, emulated.Resource{Kind: "gce-buckets", ID: name})
		objects, listErr := s.objectNames(ctx, name)
		for _, object := range objects {
			if ofCluster.MatchString(object) {
				all = append(all, emulated.Resource{Kind: "gce-objects", ID: name + "/" + object})
			}
		}
		err = errors.Join(err, listErr)
	}
	slices.SortFunc(all, func(a, b emulated.Resource) int { return strings.Compare(a.String(), b.String()) })
	return all, err
}
