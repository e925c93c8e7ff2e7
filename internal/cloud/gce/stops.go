package gce

import (
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/monitor"
)

// stoppingOperations has the types of operation that stop an instance. The value says whether Compute Engine decided that.
var stoppingOperations = map[string]bool{
	"compute.instances.preempted":                  true,
	"compute.instances.hostError":                  true,
	"compute.instances.terminateOnHostMaintenance": true,
	"compute.instances.guestTerminate":             false,
	"compute.instances.repair.recreateInstance":    false,
	"delete":  false,
	"stop":    false,
	"reset":   false,
	"suspend": false,
}

// recentOperations is one page. A leased project keeps the operations of weeks of other jobs.
const recentOperations = 500

// stops is a monitor.Stops. A group's new instance has the old one's name, so only the operations tell of a stop.
func (i inspector) stops(ctx context.Context, zones []string) ([]monitor.Stop, error) {
	api, err := i.connection.Services(ctx)
	if err != nil {
		return nil, err
	}
	var stops []monitor.Stop
	for _, zone := range zones {
		// Compute does not filter and sort in one request.
		list := api.Compute.ZoneOperations.List(i.cluster.Project, zone).OrderBy("creationTimestamp desc").MaxResults(recentOperations)
		page, err := withRetries(ctx, list.Context(ctx).Do)
		if err != nil {
			return stops, fmt.Errorf("listing the operations of %s: %w", zone, err)
		}
		stops = append(stops, stopsIn(page.Items)...)
	}
	return stops, nil
}

func stopsIn(operations []*compute.Operation) []monitor.Stop {
	var stops []monitor.Stop
	for _, op := range operations {
		reclaimed, isStop := stoppingOperations[op.OperationType]
		at, err := time.Parse(time.RFC3339, op.InsertTime)
		if !isStop || err != nil || op.Error != nil || path.Base(path.Dir(op.TargetLink)) != "instances" {
			continue
		}
		reason := strings.TrimSuffix(op.OperationType+": "+op.StatusMessage, ": ")
		stops = append(stops, monitor.Stop{Machine: path.Base(op.TargetLink), Reason: reason, Reclaimed: reclaimed, At: at})
	}
	return stops
}
