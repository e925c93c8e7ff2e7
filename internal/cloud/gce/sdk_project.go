package gce

import (
	"context"
	"errors"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"google.golang.org/api/cloudresourcemanager/v1"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/dns/v1"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iam/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// apiClients are the clients of the APIs that a cluster uses, besides Cloud Storage.
type apiClients struct {
	Compute  *compute.Service
	DNS      *dns.Service
	IAM      *iam.Service
	Projects *cloudresourcemanager.Service
}

// A connection creates the Services on first use, after the run has exported --env. The zero value is ready.
type connection struct {
	once     sync.Once
	services apiClients
	err      error
	clock    cloud.Clock
	// outages holds the unreachable zones and regions that the user has been told of.
	outages sync.Map
}

// Services returns the clients.
func (c *connection) Services(ctx context.Context) (apiClients, error) {
	c.once.Do(func() {
		s := &c.services
		s.Compute, c.err = newClient(ctx, compute.NewService)
		if c.err != nil {
			return
		}
		var errs [3]error
		s.DNS, errs[0] = newClient(ctx, dns.NewService)
		s.IAM, errs[1] = newClient(ctx, iam.NewService)
		s.Projects, errs[2] = newClient(ctx, cloudresourcemanager.NewService)
		c.err = errors.Join(errs[:]...)
	})
	return c.services, c.err
}

// Now returns Google's time.
func (c *connection) Now(ctx context.Context, project string) (time.Time, error) {
	return c.clock.Now(ctx, func(ctx context.Context) (http.Header, error) {
		api, err := c.Services(ctx)
		if err != nil {
			return nil, err
		}
		found, err := withRetries(ctx, api.Compute.Projects.Get(project).Fields("name").Context(ctx).Do)
		if refusal, ok := errors.AsType[*googleapi.Error](err); ok {
			return refusal.Header, err
		}
		if err != nil {
			return nil, err
		}
		return found.Header, nil
	})
}

// The marks that kops puts on instances and their templates. kopsClusterLabel has dashes in place of the name's dots.
const (
	kopsClusterLabel = "k8s-io-cluster-name"
	clusterKey       = "cluster-name"
	groupKey         = "kops-k8s-io-instance-group-name"
)

// clusterOf returns the name of the kops cluster in an instance's or a template's metadata, or "".
// GKE and kube-up set ClusterKey too, so that key alone is not enough.
func clusterOf(metadata *compute.Metadata) string {
	if metadataValue(metadata, groupKey) == "" {
		return ""
	}
	return metadataValue(metadata, clusterKey)
}

// metadataValue returns the value of a key in an instance's or a template's metadata, or "".
func metadataValue(metadata *compute.Metadata, key string) string {
	if metadata != nil {
		for _, item := range metadata.Items {
			if item.Key == key && item.Value != nil {
				return strings.TrimSpace(*item.Value)
			}
		}
	}
	return ""
}

// A resourceLink is the part of a Compute resource's URL from "projects/" on. The host of the URL varies.
type resourceLink string

// parseLink takes a full or a partial URL.
func parseLink(url string) resourceLink {
	return resourceLink(url[max(0, strings.Index(url, "projects/")):])
}

// Name is the resource's name.
func (l resourceLink) Name() string { return path.Base(string(l)) }

// Collection is the resource's type in the URL, such as "disks".
func (l resourceLink) Collection() string { return path.Base(path.Dir(string(l))) }

// Zone is "" for a resource that is not zonal.
func (l resourceLink) Zone() string { return l.location("zones") }

// Region is that of a regional or a zonal resource, or "".
func (l resourceLink) Region() string {
	if zone := l.Zone(); zone != "" {
		return zone[:max(0, strings.LastIndex(zone, "-"))]
	}
	return l.location("regions")
}

func (l resourceLink) location(scope string) string {
	if parts := strings.Split(string(l), "/"); len(parts) > 3 && parts[2] == scope {
		return parts[3]
	}
	return ""
}

// Zones returns the project's managed zones that can hold name. A project that has not enabled Cloud DNS has none.
func (s apiClients) Zones(ctx context.Context, project, name string) ([]*dns.ManagedZone, error) {
	zones, err := allPages(ctx, s.DNS.ManagedZones.List(project).Pages, func(page *dns.ManagedZonesListResponse) (zones []*dns.ManagedZone) {
		for _, zone := range page.ManagedZones {
			if kops.InDomain(name, strings.TrimSuffix(zone.DnsName, ".")) {
				zones = append(zones, zone)
			}
		}
		return zones
	})
	if isDisabled(err) {
		return nil, nil
	}
	return zones, err
}

// Records returns a zone's record sets at or beneath name.
func (s apiClients) Records(ctx context.Context, project, zone, name string) ([]*dns.ResourceRecordSet, error) {
	return allPages(ctx, s.DNS.ResourceRecordSets.List(project, zone).Pages, func(page *dns.ResourceRecordSetsListResponse) (records []*dns.ResourceRecordSet) {
		for _, record := range page.Rrsets {
			if kops.InDomain(strings.TrimSuffix(record.Name, "."), name) {
				records = append(records, record)
			}
		}
		return records
	})
}
