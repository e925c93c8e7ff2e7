package gce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/login"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// ScalingActivities implements dump.Cloud. Compute lists only a group's errors.
func (i inspector) ScalingActivities(ctx context.Context) (lines []string, err error) {
	api, err := i.connection.Services(ctx)
	if err != nil {
		return nil, err
	}
	groups, err := i.managedGroups(ctx, api.Compute)
	for _, group := range groups {
		lines = append(lines, fmt.Sprintf("%s %s: created with a target size of %d", group.CreationTimestamp, group.Name, group.TargetSize))
		page, listErr := withRetries(ctx, api.Compute.InstanceGroupManagers.ListErrors(i.cluster.Project, group.zone(), group.Name).MaxResults(100).Context(ctx).Do)
		err = errors.Join(err, listErr)
		if listErr != nil {
			continue
		}
		for _, failed := range slices.Backward(page.Items) {
			if failed.Error != nil {
				lines = append(lines, fmt.Sprintf("%s %s %s: %s", failed.Timestamp, group.Name, failed.Error.Code, failed.Error.Message))
			}
		}
	}
	return lines, err
}

// RunningInstances implements dump.Cloud. An ID is ZONE/NAME.
func (i inspector) RunningInstances(ctx context.Context) ([]login.Machine, error) {
	instances, err := i.runningInstances(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing instances: %w", err)
	}
	users := i.keyUsers(ctx, instances)
	var machines []login.Machine
	for _, instance := range instances {
		m := login.Machine{
			ID:   path.Base(instance.Zone) + "/" + instance.Name,
			Role: kube.RoleIn(instance.Labels, "k8s-io-role-"),
			User: users[instanceGroupOf(instance)],
		}
		for _, nic := range instance.NetworkInterfaces {
			m.Private = cmp.Or(m.Private, nic.NetworkIP, nic.Ipv6Address)
			for _, access := range nic.AccessConfigs {
				m.Public = cmp.Or(m.Public, access.NatIP)
			}
		}
		machines = append(machines, m)
	}
	slices.SortFunc(machines, func(a, b login.Machine) int { return cmp.Compare(a.ID, b.ID) })
	return machines, nil
}

func instanceGroupOf(instance *compute.Instance) string {
	return instance.Labels["k8s-io-instance-group"]
}

// keyUsersLimit is short, because the dump has other logins to try.
const keyUsersLimit = 10 * time.Second

// keyUsers maps each instance group to the login that kops gave the key to. It reads one instance of each, since a
// listing keeps no metadata, and leaves out a group that it cannot read.
func (i inspector) keyUsers(ctx context.Context, instances []*compute.Instance) map[string]string {
	ctx, cancel := poll.Within(ctx, keyUsersLimit)
	defer cancel()
	api, err := i.connection.Services(ctx)
	if err != nil {
		return nil
	}
	samples := map[string]*compute.Instance{}
	for _, instance := range instances {
		samples[instanceGroupOf(instance)] = instance
	}
	users := map[string]string{}
	for group, sample := range samples {
		whole, err := withRetries(ctx, api.Compute.Instances.Get(i.cluster.Project, path.Base(sample.Zone), sample.Name).Context(ctx).Do)
		if err == nil {
			users[group], _, _ = strings.Cut(metadataValue(whole.Metadata, "ssh-keys"), ":")
		}
	}
	return users
}

// BastionBalancer implements dump.Cloud. On GCE, kops gives each bastion a public address instead.
func (inspector) BastionBalancer(context.Context) (string, error) { return "", nil }

// ConsoleOutput implements dump.Cloud. Compute keeps the last megabyte.
func (i inspector) ConsoleOutput(ctx context.Context, id string) (io.Reader, error) {
	api, err := i.connection.Services(ctx)
	if err != nil {
		return nil, err
	}
	zone, name, _ := strings.Cut(id, "/")
	output, err := withRetries(ctx, api.Compute.Instances.GetSerialPortOutput(i.cluster.Project, zone, name).Context(ctx).Do)
	if err != nil {
		return nil, err
	}
	return strings.NewReader(output.Contents), nil
}
