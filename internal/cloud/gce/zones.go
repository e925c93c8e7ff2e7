package gce

import (
	"context"
	"fmt"

	"google.golang.org/api/compute/v1"
)

func (g gce) listZones(ctx context.Context, project string) ([]string, error) {
	api, err := g.connection.Services(ctx)
	if err != nil {
		return nil, err
	}
	all, err := allPages(ctx, api.Compute.Zones.List(project).Pages, func(page *compute.ZoneList) (names []string) {
		for _, zone := range page.Items {
			names = append(names, zone.Name)
		}
		return names
	})
	if err != nil {
		return nil, fmt.Errorf("listing the zones of %s: %w", project, err)
	}
	return all, nil
}
