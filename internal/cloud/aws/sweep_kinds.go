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
	KindGroup    = "autoscaling-group"
	KindInstance = "instance"
	KindVPC      = "vpc"
	// KindState is the cluster's folder in a state or discovery store.
	KindState  = "store-entry"
	KindBucket = "bucket"
)

// Two global kinds.
const (
	KindRole = "iam-role"
	// KindRecord is the records of one name in a hosted zone.
	KindRecord = "dns-record"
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
)

// kinds are in the order of deletion.
var kinds = []kind{
	{name: KindGroup, kopsDeletes: true, list: listGroups, slow: true, role: sweep.RoleGroup},
	{name: KindInstance, kopsDeletes: true, inEC2: true, list: listInstances, slow: true, role: sweep.RoleInstance, after: []string{KindGroup}},
	{name: "classic-load-balancer", kopsDeletes: true, list: listClassicBalancers},
	{name: "load-balancer", kopsDeletes: true, list: listBalancers},
	{name: "target-group", kopsDeletes: true, list: listTargetGroups, after: []string{"load-balancer", KindGroup}},
	{name: kindEndpoint, inEC2: true, list: listEndpoints, slow: true},
	{name: kindNAT, kopsDeletes: true, inEC2: true, list: listNATGateways, slow: true},
	{name: kindInterface, kopsDeletes: true, inEC2: true, list: listInterfaces, after: []string{KindInstance, "classic-load-balancer", "load-balancer", kindEndpoint, kindNAT}},
	{name: "elastic-ip", kopsDeletes: true, inEC2: true, list: listAddresses, after: []string{kindInterface}},
	{name: "volume", kopsDeletes: true, inEC2: true, list: listVolumes, after: []string{KindInstance}},
	{name: kindSnapshot, inEC2: true, list: listSnapshots},
	{name: "launch-template", kopsDeletes: true, inEC2: true, list: listLaunchTemplates, after: []string{KindGroup}},
	{name: kindKeyPair, kopsDeletes: true, inEC2: true, list: listKeyPairs},
	{name: "security-group", kopsDeletes: true, inEC2: true, list: listSecurityGroups, after: []string{kindInterface}},
	{name: "internet-gateway", kopsDeletes: true, inEC2: true, list: listInternetGateways, after: []string{"elastic-ip"}},
	{name: "egress-only-gateway", kopsDeletes: true, inEC2: true, list: listEgressGateways},
	{name: "subnet", kopsDeletes: true, inEC2: true, list: listSubnets, after: []string{kindInterface}},
	{name: "route-table", kopsDeletes: true, inEC2: true, list: listRouteTables, after: []string{"subnet"}},
	{name: KindVPC, kopsDeletes: true, inEC2: true, list: listVPCs, role: sweep.RoleNetwork, after: []string{"security-group", "internet-gateway", "egress-only-gateway", "route-table", "target-group"}},
	{name: "dhcp-options", kopsDeletes: true, inEC2: true, list: listDHCPOptions, after: []string{KindVPC}},
	{name: kindRule, kopsDeletes: true, list: listRules},
	{name: kindQueue, kopsDeletes: true, list: listQueues, after: []string{kindRule}},
	{name: "instance-profile", kopsDeletes: true, list: listProfiles, global: true, after: []string{KindInstance}},
	{name: KindRole, kopsDeletes: true, list: listRoles, role: sweep.RoleIdentity, global: true, after: []string{"instance-profile"}},
	{name: "oidc-provider", kopsDeletes: true, list: listOIDCProviders, global: true, after: []string{KindInstance}},
	// A running cluster would write its records again.
	{name: KindRecord, list: listRecords, role: sweep.RoleRecord, global: true, after: []string{KindInstance}},
	{name: KindState, list: listStoreEntries, global: true, role: sweep.RoleState},
	{name: KindBucket, list: listBuckets, global: true, role: sweep.RoleBucket, after: []string{KindState}},
}

// KindNames returns the names of the kinds that are swept, in the order of deletion.
func KindNames() []string {
	names := make([]string, len(kinds))
	for i, k := range kinds {
		names[i] = k.name
	}
	return names
}
