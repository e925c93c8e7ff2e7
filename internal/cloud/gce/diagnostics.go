package gce

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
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
func (i inspector) RunningInstances(ctx context.Context) (ids []string, err error) {
	instances, err := i.runningInstances(ctx)
	for _, instance := range instances {
		ids = append(ids, path.Base(instance.Zone)+"/"+instance.Name)
	}
	slices.Sort(ids)
	return ids, err
}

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
