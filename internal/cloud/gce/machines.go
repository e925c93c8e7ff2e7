package gce

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// An inspector reads one cluster's resources in its project.
type inspector struct {
	connection *connection
	cluster    cloud.Cluster
}

// A managedGroup is a managed instance group with the labels of its template.
type managedGroup struct {
	*compute.InstanceGroupManager
	labels map[string]string
}

func (i inspector) managedGroups(ctx context.Context, c *compute.Service) (groups []managedGroup, err error) {
	templates, err := allPages(ctx, c.InstanceTemplates.List(i.cluster.Project).Pages, func(page *compute.InstanceTemplateList) []*compute.InstanceTemplate {
		return slices.DeleteFunc(page.Items, func(t *compute.InstanceTemplate) bool {
			return t.Properties == nil || clusterOf(t.Properties.Metadata) != i.cluster.Name
		})
	})
	if err != nil {
		return nil, gateError("listing instance templates", err)
	}
	groups, err = allPages(ctx, c.InstanceGroupManagers.AggregatedList(i.cluster.Project).ReturnPartialSuccess(true).Pages,
		func(page *compute.InstanceGroupManagerAggregatedList) (groups []managedGroup) {
			for _, scoped := range page.Items {
				for _, manager := range scoped.InstanceGroupManagers {
					for _, template := range templates {
						if parseLink(template.SelfLink) == parseLink(manager.InstanceTemplate) {
							groups = append(groups, managedGroup{manager, template.Properties.Labels})
						}
					}
				}
			}
			return groups
		})
	slices.SortFunc(groups, func(a, b managedGroup) int { return cmp.Compare(a.Name, b.Name) })
	return groups, gateError("listing managed instance groups", err)
}

func (g managedGroup) zone() string { return parseLink(g.SelfLink).Zone() }

// GroupKind implements ready.Machines.
func (inspector) GroupKind() string { return "managed instance groups" }

// ListGroups implements ready.Machines. kops makes a managed group for each zone of an instance group, and this merges them.
func (i inspector) ListGroups(ctx context.Context) (all []ready.MachineGroup, err error) {
	api, err := i.connection.Services(ctx)
	if err != nil {
		return nil, err
	}
	groups, err := i.managedGroups(ctx, api.Compute)
	if err != nil {
		return nil, err
	}
	for _, group := range groups {
		members, err := allPages(ctx, api.Compute.InstanceGroupManagers.ListManagedInstances(i.cluster.Project, group.zone(), group.Name).Pages,
			func(page *compute.InstanceGroupManagersListManagedInstancesResponse) []*compute.ManagedInstance {
				return page.ManagedInstances
			})
		if err != nil {
			return nil, gateError("listing the instances of "+group.Name, err)
		}
		name := cmp.Or(group.labels["k8s-io-instance-group"], group.BaseInstanceName)
		at := slices.IndexFunc(all, func(g ready.MachineGroup) bool { return g.Name == name })
		if at < 0 {
			at, all = len(all), append(all, ready.MachineGroup{
				Name: name, Worker: hasRole(group.labels, "node"), Bastion: hasRole(group.labels, "bastion"),
				LaunchFailure: func(context.Context) ready.LaunchFailure { return ready.LaunchFailure{} },
			})
		}
		addMembers(&all[at], int(group.TargetSize), members)
	}
	return all, nil
}

func hasRole(labels map[string]string, role string) bool {
	_, ok := labels["k8s-io-role-"+role]
	return ok
}

// addMembers counts only the members that exist. A group also lists those that it has failed to create.
func addMembers(g *ready.MachineGroup, desired int, members []*compute.ManagedInstance) {
	g.Desired += desired
	for _, member := range members {
		attempt := cmp.Or(member.LastAttempt, &compute.ManagedInstanceLastAttempt{})
		switch failed := cmp.Or(attempt.Errors, &compute.ManagedInstanceLastAttemptErrors{}).Errors; {
		case member.InstanceStatus != "RUNNING" && len(failed) > 0:
			g.LaunchFailure = func(context.Context) ready.LaunchFailure { return describeFailure(failed[0].Code, failed[0].Message) }
		case slices.Contains([]string{"PROVISIONING", "STAGING", "RUNNING"}, member.InstanceStatus):
			g.Instances = append(g.Instances, parseLink(member.Instance).Name())
		}
	}
}

var (
	instancePrefix = regexp.MustCompile(`^Instance '[^']*' creation failed: `)
	missingImage   = regexp.MustCompile(`/images/.* (was not found|is obsolete)|referenced image resource cannot be found`)
	typeNotInZone  = regexp.MustCompile(`Machine type .* does not exist in zone`)
)

// describeFailure treats a zone without capacity as temporary, since the group keeps trying.
func describeFailure(code, message string) ready.LaunchFailure {
	return ready.LaunchFailure{
		Message:   strings.Join(strings.Fields(instancePrefix.ReplaceAllString(message, "")), " "),
		Permanent: missingImage.MatchString(message), Quota: code == "QUOTA_EXCEEDED", Lacks: lackIn(code, message),
	}
}

// lackIn reads a quota's scope from the message, which ends "in region NAME." or "globally.".
func lackIn(code, message string) ready.Lack {
	switch {
	case strings.Contains(code, "RESOURCE_POOL_EXHAUSTED"), typeNotInZone.MatchString(message):
		return ready.ZoneCapacity
	case !strings.Contains(code, "QUOTA"):
		return ready.NoLack
	case strings.Contains(message, " in region "):
		return ready.RegionQuota
	}
	return ready.GlobalQuota
}

// runningInstances leaves out their metadata, because the boot script is large.
func (i inspector) runningInstances(ctx context.Context) ([]*compute.Instance, error) {
	return i.selectRunning(ctx, func(instance *compute.Instance) bool {
		instance.Metadata = nil
		return true
	})
}

// selectRunning asks by label, since a project may have thousands of instances. wanted may change an instance.
func (i inspector) selectRunning(ctx context.Context, wanted func(*compute.Instance) bool) ([]*compute.Instance, error) {
	api, err := i.connection.Services(ctx)
	if err != nil {
		return nil, err
	}
	filter := fmt.Sprintf("labels.%s = %q", kopsClusterLabel, kops.Dashed(i.cluster.Name))
	return allPages(ctx, api.Compute.Instances.AggregatedList(i.cluster.Project).Filter(filter).ReturnPartialSuccess(true).Pages,
		func(page *compute.InstanceAggregatedList) (running []*compute.Instance) {
			for _, scoped := range page.Items {
				for _, instance := range scoped.Instances {
					if instance.Status == "RUNNING" && clusterOf(instance.Metadata) == i.cluster.Name && wanted(instance) {
						running = append(running, instance)
					}
				}
			}
			return running
		})
}

// ControlPlaneAddresses implements ready.Machines and dump.Cloud.
func (i inspector) ControlPlaneAddresses(ctx context.Context) (addresses []string, err error) {
	instances, err := i.runningInstances(ctx)
	for _, instance := range instances {
		if len(instance.NetworkInterfaces) == 0 || !hasRole(instance.Labels, "master") && !hasRole(instance.Labels, "control-plane") {
			continue
		}
		nic := instance.NetworkInterfaces[0]
		address := nic.NetworkIP
		for _, access := range nic.AccessConfigs {
			address = cmp.Or(access.NatIP, address)
		}
		addresses = append(addresses, address)
	}
	return addresses, err
}

// gateError marks a denied call, so that the gate only warns. It returns nil for nil.
func gateError(doing string, err error) error {
	switch {
	case err == nil:
		return nil
	case isDenied(err):
		return fmt.Errorf("%w: %s: %s", ready.ErrNotAllowed, doing, reasonOf(err))
	}
	return fmt.Errorf("%s: %w", doing, err)
}
