package sweep

import "context"

// A kind is one type of resource. To add one, write its list function and add a row to kinds.
type kind struct {
	name string
	// list returns candidates with their tags. The session decides which are the cluster's.
	list func(context.Context, *scope) ([]Resource, error)
	// after names the kinds, earlier in the table, that must be gone first.
	after []string
	// slow kinds linger after the call that deletes them.
	slow bool
	// global kinds are listed once, and not in each region.
	global bool
}

// The kinds that show a cluster to be alive, and those that hold its state.
const (
	KindGroup    = "autoscaling-group"
	KindInstance = "instance"
	KindVPC      = "vpc"
	// KindState is the cluster's folder in a state or discovery store.
	KindState  = "store-entry"
	KindBucket = "bucket"
)

// The other kinds that are named outside the table.
const (
	kindQueue         = "queue"
	kindRule          = "event-rule"
	kindNAT           = "nat-gateway"
	kindInterface     = "network-interface"
	kindEndpoint      = "vpc-endpoint"
	kindAddress       = "elastic-ip"
	kindSecurityGroup = "security-group"
)

var kinds = []kind{
	{name: KindGroup, list: listGroups, slow: true},
	{name: KindInstance, list: listInstances, slow: true, after: []string{KindGroup}},
	{name: "classic-load-balancer", list: listClassicBalancers},
	{name: "load-balancer", list: listBalancers},
	{name: "target-group", list: listTargetGroups, after: []string{"load-balancer", KindGroup}},
	{name: kindEndpoint, list: listEndpoints, slow: true},
	{name: kindNAT, list: listNATGateways, slow: true},
	{name: kindInterface, list: listInterfaces, after: []string{KindInstance, "classic-load-balancer", "load-balancer", kindEndpoint, kindNAT}},
	{name: kindAddress, list: listAddresses, after: []string{kindInterface}},
	{name: "volume", list: listVolumes, after: []string{KindInstance}},
	{name: "snapshot", list: listSnapshots},
	{name: "launch-template", list: listLaunchTemplates, after: []string{KindGroup}},
	{name: "key-pair", list: listKeyPairs},
	{name: kindSecurityGroup, list: listSecurityGroups, after: []string{kindInterface}},
	{name: "internet-gateway", list: listInternetGateways, after: []string{kindAddress}},
	{name: "egress-only-gateway", list: listEgressGateways},
	{name: "subnet", list: listSubnets, after: []string{kindInterface}},
	{name: "route-table", list: listRouteTables, after: []string{"subnet"}},
	{name: KindVPC, list: listVPCs, after: []string{kindSecurityGroup, "internet-gateway", "egress-only-gateway", "route-table", "target-group"}},
	{name: "dhcp-options", list: listDHCPOptions, after: []string{KindVPC}},
	{name: kindRule, list: listRules},
	{name: kindQueue, list: listQueues, after: []string{kindRule}},
	{name: "instance-profile", list: listProfiles, global: true, after: []string{KindInstance}},
	{name: "iam-role", list: listRoles, global: true, after: []string{"instance-profile"}},
	{name: "oidc-provider", list: listOIDCProviders, global: true},
	// A running cluster would write its records again.
	{name: "dns-record", list: listRecords, global: true, after: []string{KindInstance}},
	// The stores go last, so that kops can be run again after an interrupted sweep.
	{name: KindState, list: listStoreEntries, global: true, after: []string{"dhcp-options", "volume", "iam-role", "dns-record"}},
	{name: KindBucket, list: listBuckets, global: true, after: []string{KindState}},
}

// Kinds returns the names of the kinds that are swept, in the order of deletion.
func Kinds() []string {
	names := make([]string, len(kinds))
	for i, k := range kinds {
		names[i] = k.name
	}
	return names
}
