package google

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

// FailLaunches makes groups fail to create instances with this code and message. An empty code lets them again.
func (s *Server) FailLaunches(code, message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.compute.launchError = nil; code != "" {
		s.compute.launchError = &compute.ManagedInstanceLastAttemptErrorsErrors{Code: code, Message: message}
	}
}

// launchErrorOf returns why a group cannot create an instance now, or nil.
func (c *computeAPI) launchErrorOf(group *resource) *compute.ManagedInstanceLastAttemptErrorsErrors {
	switch faults := c.server.config.Faults; {
	case faults.Trigger(fault.BadImage):
		return &compute.ManagedInstanceLastAttemptErrorsErrors{Code: "RESOURCE_NOT_FOUND", Message: "The resource 'projects/ubuntu-os-cloud/global/images/retired' was not found"}
	case faults.Trigger(fault.InstanceQuota), c.failsIn(fault.RegionQuota, group.region()):
		return &compute.ManagedInstanceLastAttemptErrorsErrors{Code: "QUOTA_EXCEEDED", Message: "Quota 'CPUS' exceeded.  Limit: 24.0 in region " + group.region() + "."}
	case c.failsIn(fault.ZoneExhausted, group.location()):
		return &compute.ManagedInstanceLastAttemptErrorsErrors{
			Code: "ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS",
			Message: "The zone 'projects/" + group.project() + "/" + group.location() + "' does not have enough resources available to fulfill the request.  " +
				"'(resource type:compute)'.",
		}
	}
	return c.launchError
}

// failsIn reports whether a fault is on, and place is the first that has been asked about since then.
func (c *computeAPI) failsIn(name fault.Name, place string) bool {
	if !c.server.config.Faults.Trigger(name) {
		delete(c.firstPlaces, name)
		return false
	}
	if c.firstPlaces == nil {
		c.firstPlaces = map[fault.Name]string{}
	}
	c.firstPlaces[name] = cmp.Or(c.firstPlaces[name], place)
	return c.firstPlaces[name] == place
}

// addInstanceGroup adds the instance group that every manager has.
func (c *computeAPI) addInstanceGroup(r *resource, manager *compute.InstanceGroupManager) error {
	group, err := c.addObject(path.Dir(path.Dir(r.path))+"/instanceGroups", &compute.InstanceGroup{Name: manager.Name})
	if err != nil {
		return err
	}
	group.manager, manager.InstanceGroup = r.path, linkPrefix+group.path
	return nil
}

// memberPaths are those of the instances that a manager should have. As in Compute, a replacement keeps its name.
func memberPaths(r *resource) []string {
	manager := as[compute.InstanceGroupManager](r)
	var paths []string
	for i := range manager.TargetSize {
		paths = append(paths, fmt.Sprintf("%s/instances/%s-%02x%02x", path.Dir(path.Dir(r.path)), manager.BaseInstanceName, manager.Id, i))
	}
	return paths
}

func (c *computeAPI) fillGroups() {
	for _, r := range c.all(func(r *resource) bool { return r.name == "instanceGroupManagers" && !r.creating && !r.deleting }) {
		for _, member := range memberPaths(r) {
			if c.resources[member] == nil && c.launchErrorOf(r) == nil {
				c.launch(r, member)
			}
		}
	}
}

// launch fails silently if the template's subnet is gone, as a group does.
func (c *computeAPI) launch(group *resource, member string) {
	templateLink := as[compute.InstanceGroupManager](group).InstanceTemplate
	properties := as[compute.InstanceTemplate](c.resources[strings.TrimPrefix(templateLink, linkPrefix)]).Properties
	if properties == nil {
		return
	}
	added, err := c.addObject(path.Dir(member), &compute.Instance{
		Name: path.Base(member), MachineType: properties.MachineType, Labels: properties.Labels, Tags: properties.Tags,
		Metadata: properties.Metadata, NetworkInterfaces: properties.NetworkInterfaces, ServiceAccounts: properties.ServiceAccounts,
		Disks: bootDisks(properties.Disks),
	})
	if err != nil {
		return
	}
	instance := as[compute.Instance](added)
	if added.manager = group.path; instance.Metadata != nil {
		instance.Metadata.Items = append(instance.Metadata.Items, &compute.MetadataItems{Key: "instance-template", Value: new(strings.TrimPrefix(templateLink, linkPrefix))})
	}
}

func (c *computeAPI) boot(instance *compute.Instance) {
	instance.Status = "RUNNING"
	if instance.Metadata != nil {
		instance.Metadata.Fingerprint = "initial"
	}
	for _, nic := range instance.NetworkInterfaces {
		nic.NetworkIP = c.newAddress(false)
		for _, access := range nic.AccessConfigs {
			access.NatIP = c.newAddress(true)
		}
	}
}

func metadataOf(instance *compute.Instance, key string) string {
	if instance.Metadata != nil {
		for _, item := range instance.Metadata.Items {
			if item.Key == key && item.Value != nil {
				return *item.Value
			}
		}
	}
	return ""
}

func (c *computeAPI) managedInstances(r *resource) (list []*compute.ManagedInstance) {
	for _, member := range memberPaths(r) {
		managed := &compute.ManagedInstance{Instance: linkPrefix + member, Name: path.Base(member), CurrentAction: "NONE"}
		if found := c.resources[member]; found != nil {
			instance := as[compute.Instance](found)
			managed.InstanceStatus = instance.Status
			managed.Version = &compute.ManagedInstanceVersion{InstanceTemplate: linkPrefix + metadataOf(instance, "instance-template")}
			if r.deleting {
				managed.CurrentAction = "DELETING"
			} else if found.deleting {
				managed.CurrentAction = "RECREATING"
			}
		} else if managed.CurrentAction = "CREATING"; c.launchErrorOf(r) != nil {
			failed := *c.launchErrorOf(r)
			failed.Message = fmt.Sprintf("Instance '%s' creation failed: %s", managed.Name, failed.Message)
			managed.LastAttempt = &compute.ManagedInstanceLastAttempt{Errors: &compute.ManagedInstanceLastAttemptErrors{Errors: []*compute.ManagedInstanceLastAttemptErrorsErrors{&failed}}}
		}
		list = append(list, managed)
	}
	return list
}

func (c *computeAPI) listManagedInstances(r *resource, req request) (any, error) {
	list, next := page(c.server, req, c.managedInstances(r), func(m *compute.ManagedInstance) string { return m.Instance })
	return &compute.InstanceGroupManagersListManagedInstancesResponse{ManagedInstances: list, NextPageToken: next}, nil
}

// recreateInstances deletes members, which the group then launches from its present template. As in Compute, the
// operation is done as soon as that is scheduled.
func (c *computeAPI) recreateInstances(r *resource, req request) (any, error) {
	var wanted compute.InstanceGroupManagersRecreateInstancesRequest
	if err := req.decode(&wanted); err != nil {
		return nil, err
	}
	if r.creating || r.deleting {
		return nil, notReady(r.path)
	}
	var members []*resource
	for _, instance := range wanted.Instances {
		// A link may be partial, from "zones" on.
		i := slices.IndexFunc(memberPaths(r), func(member string) bool { return strings.HasSuffix(linkPrefix+member, instance) })
		if i < 0 || !strings.Contains(instance, "zones/") {
			return nil, invalid("Invalid value for field 'instances': '%s' is not a member of %s", instance, r.path)
		}
		members = append(members, c.resources[memberPaths(r)[i]])
	}
	for _, member := range members {
		if member == nil || member.deleting {
			continue // The group is replacing it already.
		}
		if _, err := c.delete(member, req); err != nil {
			return nil, err
		}
	}
	return c.changed(r, "compute.instanceGroupManagers.recreateInstances", nil)
}

// resize deletes the members that a smaller group no longer has.
func (c *computeAPI) resize(r *resource, req request) (any, error) {
	size, err := strconv.ParseInt(req.URL.Query().Get("size"), 10, 64)
	if err != nil {
		return nil, invalid("Invalid value for field 'size': %v", err)
	}
	as[compute.InstanceGroupManager](r).TargetSize = size
	surplus := c.all(func(member *resource) bool {
		return member.name == "instances" && member.manager == r.path && !member.deleting && !slices.Contains(memberPaths(r), member.path)
	})
	for _, member := range surplus {
		_, err = c.delete(member, req)
		if err != nil {
			return nil, err
		}
	}
	return c.changed(r, "compute.instanceGroupManagers.resize", nil)
}

func (c *computeAPI) listErrors(r *resource, _ request) (any, error) {
	var list compute.InstanceGroupManagersListErrorsResponse
	for _, managed := range c.managedInstances(r) {
		if managed.LastAttempt == nil {
			continue
		}
		failed := managed.LastAttempt.Errors.Errors[0]
		list.Items = append(list.Items, &compute.InstanceManagedByIgmError{
			Timestamp:             c.server.config.Now().Format(time.RFC3339),
			Error:                 &compute.InstanceManagedByIgmErrorManagedInstanceError{Code: failed.Code, Message: failed.Message},
			InstanceActionDetails: &compute.InstanceManagedByIgmErrorInstanceActionDetails{Action: "CREATING", Instance: managed.Instance},
		})
	}
	return &list, nil
}

func (c *computeAPI) serialPort(r *resource, _ request) (any, error) {
	return &compute.SerialPortOutput{Contents: c.server.config.Console(path.Base(r.path))}, nil
}
