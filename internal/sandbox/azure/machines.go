package azure

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"strconv"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
)

// complete adds what Azure would to a resource that has been put. old is the one that it replaces, or nil.
func (s *Server) complete(r, old *resource) {
	s.serial++
	switch r.collection() {
	case "publicIPAddresses":
		r.set("ipAddress", fmt.Sprintf("198.19.%d.%d", 128+s.serial/250%64, 1+s.serial%250))
		if old != nil {
			r.Properties["ipAddress"] = old.Properties["ipAddress"]
		}
	case "roleAssignments":
		r.set("scope", parentOf(r.ID))
	case "virtualMachineScaleSets":
		if r.Identity != nil && old != nil {
			r.Identity = old.Identity
		} else if r.Identity != nil {
			r.Identity.PrincipalID = fmt.Sprintf("00000000-0000-4000-9000-%012d", s.serial)
		}
		for i := 0; r.SKU != nil && len(s.within(r.ID, "virtualMachines")) < r.SKU.Capacity; i++ {
			if id := r.ID + "/virtualMachines/" + strconv.Itoa(i); s.get(id) == nil {
				s.launch(r, id)
			}
		}
	}
}

// profile is the part of a scale set's that its machines act on.
type profile struct {
	UserData  []byte
	OSProfile struct {
		ComputerNamePrefix, AdminUsername string
		LinuxConfiguration                struct {
			SSH struct{ PublicKeys []struct{ KeyData string } }
		}
	}
}

func (s *Server) launch(scaleSet *resource, id string) {
	var p profile
	scaleSet.read("virtualMachineProfile", &p)
	m := &emulated.Instance{
		ID: fmt.Sprintf("%s%06s", p.OSProfile.ComputerNamePrefix, path.Base(id)), Region: scaleSet.Location, State: "running",
		Zone:      scaleSet.Location + "-" + strings.Join(scaleSet.Zones[:min(1, len(scaleSet.Zones))], ""),
		PrivateIP: fmt.Sprintf("10.200.%d.%d", s.serial/250, 1+s.serial%250), ProviderID: "azure://" + id, SSHUser: p.OSProfile.AdminUsername,
		Cluster: scaleSet.Tags["KubernetesCluster"], Group: scaleSet.Tags["kops.k8s.io_instancegroup"], Role: emulated.RoleOf(scaleSet.Tags, "k8s.io_role_"),
		BootID: "azure-" + strconv.Itoa(s.serial),
	}
	for _, key := range p.OSProfile.LinuxConfiguration.SSH.PublicKeys {
		m.SSHKey = key.KeyData
	}
	m.ReadUserData(string(p.UserData))

	machine := &resource{Location: scaleSet.Location, Tags: scaleSet.Tags, machine: m}
	s.put(id, machine)
	machine.Name = scaleSet.Name + "_" + path.Base(id)
	machine.set("osProfile", map[string]string{"computerName": m.ID, "adminUsername": m.SSHUser})
	card := &resource{}
	s.put(interfaceOf(machine), card)
	card.set("primary", true)
	card.set("virtualMachine", map[string]string{"id": id})
	card.Properties["ipConfigurations"] = fmt.Appendf(nil, `[{"properties": {"privateIPAddress": %q}}]`, m.PrivateIP)
}

func interfaceOf(machine *resource) string { return machine.ID + "/networkInterfaces/primary" }

// A frontend is one of a load balancer's.
type frontend struct {
	Name       string `json:"name"`
	Properties struct {
		PublicIPAddress  *resource       `json:"publicIPAddress,omitempty"`
		PrivateIPAddress string          `json:"privateIPAddress,omitempty"`
		Subnet           json.RawMessage `json:"subnet,omitempty"`
	} `json:"properties"`
}

// frontendsOf gives each frontend its address.
func (s *Server) frontendsOf(balancer *resource) (frontends []frontend) {
	balancer.read("frontendIPConfigurations", &frontends)
	for i := range frontends {
		given := &frontends[i].Properties
		if given.PublicIPAddress == nil {
			given.PrivateIPAddress = fmt.Sprintf("10.201.0.%d", 1+balancer.CreatedTime.Nanosecond()%250)
		} else {
			given.PublicIPAddress = s.get(given.PublicIPAddress.ID)
		}
	}
	return frontends
}

// view returns a resource as an answer shows it.
func (s *Server) view(r *resource) resource {
	shown := *r
	shown.Properties = maps.Clone(r.Properties)
	shown.set("provisioningState", r.state())
	switch r.collection() {
	case "virtualNetworks":
		shown.set("subnets", s.within(r.ID, "subnets"))
	case "loadBalancers":
		shown.set("frontendIPConfigurations", s.frontendsOf(r))
	}
	return shown
}
