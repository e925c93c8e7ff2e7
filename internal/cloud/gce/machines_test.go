package gce

import (
	"slices"
	"testing"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
)

func TestDescribeFailure(t *testing.T) {
	const prefix = "Instance 'nodes-abcd' creation failed: "
	for _, c := range []struct {
		code, message string
		want          ready.LaunchFailure
	}{
		{"QUOTA_EXCEEDED", "Quota 'CPUS' exceeded.  Limit: 24.0 in region us-east1.", ready.LaunchFailure{Message: "Quota 'CPUS' exceeded. Limit: 24.0 in region us-east1.", Quota: true, Lacks: ready.RegionQuota}},
		{"QUOTA_EXCEEDED", "Quota 'CPUS_ALL_REGIONS' exceeded. Limit: 32.0 globally.", ready.LaunchFailure{Message: "Quota 'CPUS_ALL_REGIONS' exceeded. Limit: 32.0 globally.", Quota: true, Lacks: ready.GlobalQuota}},
		{"ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS", "No resources.", ready.LaunchFailure{Message: "No resources.", Lacks: ready.ZoneCapacity}},
		{"RESOURCE_NOT_FOUND", "The resource 'projects/p/global/images/old' was not found", ready.LaunchFailure{Message: "The resource 'projects/p/global/images/old' was not found", Permanent: true}},
		{"RESOURCE_POOL_EXHAUSTED", "No resources.", ready.LaunchFailure{Message: "No resources.", Lacks: ready.ZoneCapacity}},
		{"INVALID_USAGE", "Machine type with name 'n4a' does not exist in zone 'z'.", ready.LaunchFailure{Message: "Machine type with name 'n4a' does not exist in zone 'z'.", Lacks: ready.ZoneCapacity}},
		// A new service account or subnet can take a while to become visible.
		{"RESOURCE_NOT_FOUND", "The resource 'node@p.iam.gserviceaccount.com' was not found", ready.LaunchFailure{Message: "The resource 'node@p.iam.gserviceaccount.com' was not found"}},
		{"ZONE_RESOURCE_POOL_EXHAUSTED", "The zone does not have enough resources.", ready.LaunchFailure{Message: "The zone does not have enough resources.", Lacks: ready.ZoneCapacity}},
	} {
		if got := describeFailure(c.code, prefix+c.message); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.code, got, c.want)
		}
	}
}

func TestOnlyMembersThatExistAreCounted(t *testing.T) {
	failed := &compute.ManagedInstanceLastAttempt{Errors: &compute.ManagedInstanceLastAttemptErrors{
		Errors: []*compute.ManagedInstanceLastAttemptErrorsErrors{{Code: "QUOTA_EXCEEDED", Message: "Over quota."}},
	}}
	var group ready.MachineGroup
	addMembers(&group, 5, []*compute.ManagedInstance{
		{Instance: "zones/z/instances/recovered", InstanceStatus: "RUNNING", LastAttempt: failed},
		{Instance: "zones/z/instances/starting", InstanceStatus: "STAGING"},
		{Instance: "zones/z/instances/stopping", InstanceStatus: "STOPPING"},
		{Instance: "zones/z/instances/planned"},
		{Instance: "zones/z/instances/refused", LastAttempt: failed},
	})
	if !slices.Equal(group.Instances, []string{"recovered", "starting"}) || group.Desired != 5 || !group.LaunchFailure(t.Context()).Quota {
		t.Errorf("got %+v", group)
	}
}
