package gce

import (
	"net/http"
	"testing"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"
)

func TestARateLimitIsNotADenial(t *testing.T) {
	for reason, denied := range map[string]bool{"forbidden": true, "rateLimitExceeded": false, "RESOURCE_OPERATION_RATE_EXCEEDED": false} {
		if got := isDenied(&googleapi.Error{Code: http.StatusForbidden, Errors: []googleapi.ErrorItem{{Reason: reason}}}); got != denied {
			t.Errorf("IsDenied(%s) = %v", reason, got)
		}
	}
}

func TestClusterOfKnowsOnlyKopsMachines(t *testing.T) {
	metadata := &compute.Metadata{Items: []*compute.MetadataItems{{Key: clusterKey, Value: new("c")}}}
	if got := clusterOf(metadata); got != "" {
		t.Errorf("a GKE node belongs to %q", got)
	}
	metadata.Items = append(metadata.Items, &compute.MetadataItems{Key: groupKey, Value: new("nodes")})
	if got := clusterOf(metadata); got != "c" {
		t.Errorf("a kops node belongs to %q", got)
	}
}
