package aws

import (
	"context"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// A kind is a sweep.Kind whose list function returns candidates with their tags. keepOwned then picks the cluster's.
type kind struct {
	name  string
	list  func(context.Context, *scope) ([]sweep.Resource, error)
	after []string
	// kopsDeletes is set if a successful `kops delete cluster` leaves nothing of the kind.
	kopsDeletes bool
	// inEC2 is set if ec2:DescribeTags shows the tags of the kind.
	inEC2        bool
	slow, global bool
	role         sweep.Role
}

// The kinds that show that a cluster exists, and those that hold its state.
const (
	kindGroup    = "autoscaling-group"
	kindInstance = "instance"
	kindVPC      = "vpc"
	// kindState is the cluster's folder in a state or discovery store.
	kindState  = "store-entry"
	kindBucket = "bucket"
)

// Two global kinds.
const (
	kindRole = "iam-role"
	// kindRecord is the records of one name in a hosted zone.
	kindRecord = "dns-record"
)

// The other kinds that code outside the table refers to.
const (
	kindQueue     = "queue"
	kindRule      = "event-rule"
	kindNAT       = "nat-gateway"
	kindInterface = "network-interface"
	kindEndpoint  = "vpc-endpoint"
	kindSnapshot  = sweep.KindSnapshot
	kindKeyPair   = "key-pair"
	// kindUnswept is only listed.
	kindUnswept = "ec2-resource"
)

// kinds are in the order of deletion.
var kinds = []kind{
	{name: kindGroup, kopsDeletes: true, list: listGroups, slow: true, role: sweep.RoleGroup},
	{name: kindInstance, kopsDeletes: true, inEC2: true, list: listInstances, slow: true, role: sweep.RoleInstance, after: []string{kindGroup}},
	{name: "classic-load-balancer", kopsDeletes: true, list: listClassicBalancers},
	{name: "load-balancer", kopsDeletes: true, list: listBalancers},
	{name: "target-group", kopsDeletes: true, list: listTargetGroups, after: []string{"load-balancer", kindGroup}},
	{name: kindEndpoint, inEC2: true, list: listEndpoints, slow: true},
	{name: kindNAT, kopsDeletes: true, inEC2: true, list: listNATGateways, slow: true},
	{name: kindInterface, kopsDeletes: true, inEC2: true, list: listInterfaces, after: []string{kindInstance, "classic-load-balancer", "load-balancer", kindEndpoint, kindNAT}},
	{name: "elastic-ip", kopsDeletes: true, inEC2: true, list: listAddresses, after: []string{kindInterface}},
	{name: "volume", kopsDeletes: true, inEC2: true, list: listVolumes, after: []string{kindInstance}},
	{name: kindSnapshot, inEC2: true, list: listSnapshots},
	{name: "launch-template", kopsDeletes: true, inEC2: true, list: listLaunchTemplates, after: []string{kindGroup}},
	{name: kindKeyPair, kopsDeletes: true, inEC2: true, list: listKeyPairs},
	{name: "security-group", kopsDeletes: true, inEC2: true, list: listSecurityGroups, after: []string{kindInterface}},
	{name: "internet-gateway", kopsDeletes: true, inEC2: true, list: listInternetGateways, after: []string{"elastic-ip"}},
	{name: "egress-only-gateway", kopsDeletes: true, inEC2: true, list: listEgressGateways},
	{name: "subnet", kopsDeletes: true, inEC2: true, list: listSubnets, after: []string{kindInterface}},
	{name: "route-table", kopsDeletes: true, inEC2: true, list: listRouteTables, after: []string{"subnet"}},
	{name: kindUnswept, list: listUnswept},
	{name: kindVPC, kopsDeletes: true, inEC2: true, list: listVPCs, role: sweep.RoleNetwork, after: []string{"security-group", "internet-gateway", "egress-only-gateway", "route-table", "target-group", kindUnswept}},
	{name: "dhcp-options", kopsDeletes: true, inEC2: true, list: listDHCPOptions, after: []string{kindVPC}},
	{name: kindRule, kopsDeletes: true, list: listRules},
	{name: kindQueue, kopsDeletes: true, list: listQueues, after: []string{kindRule}},
	{name: "instance-profile", kopsDeletes: true, list: listProfiles, global: true, after: []string{kindInstance}},
	{name: kindRole, kopsDeletes: true, list: listRoles, role: sweep.RoleIdentity, global: true, after: []string{"instance-profile"}},
	{name: "oidc-provider", kopsDeletes: true, list: listOIDCProviders, global: true, after: []string{kindInstance}},
	// A running cluster would write its records again.
	{name: kindRecord, list: listRecords, role: sweep.RoleRecord, global: true, after: []string{kindInstance}},
	{name: kindState, list: listStoreEntries, global: true, role: sweep.RoleState},
	{name: kindBucket, list: listBuckets, global: true, role: sweep.RoleBucket, after: []string{kindState}},
}

// KindNames returns the names of the kinds that are swept, in the order of deletion.
func KindNames() []string {
	var names []string
	for _, k := range kinds {
		if k.name != kindUnswept {
			names = append(names, k.name)
		}
	}
	return names
}
