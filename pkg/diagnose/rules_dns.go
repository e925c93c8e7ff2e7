package diagnose

import "github.com/kubetest2kops/kubetest2-kops/internal/failure"

// unwritten matches a reason that the dns gate gives for a record that the add-on has not written.
func unwritten(hint, reason string) pattern {
	return on(hint, `because (?P<key>\S+) has not written it: `+reason)
}

var dnsRules = []*rule{
	{
		id: "permission-denied", typedAs: failure.DNSDenied, blame: Cluster, lasts: untilRound,
		patterns: []pattern{unwritten("it: its role", `its role (?:(?P<item>\S+) )?may not call (?P<name>[\w:]+(?: \w+)*)`)},
		summary:  "The role[ {items}] of {key} may not call {names}.",
		next:     "kops makes that role, and it is not the job's. Compare its policy with the call, and look for a policy of the account that overrides it.",
	},
	{
		id: "dns-zone", blame: Cluster, lasts: untilRound,
		patterns: []pattern{
			unwritten("none of the zones", `none of the zones that it manages`),
			on("no suitable zone", `no suitable zone found for "api\.`),
			on("filter for domains: []", `Applying provider record filter for domains: \[\]`),
		},
		summary: "The DNS add-on {key} manages no zone that holds the API's name.",
		next:    "Compare the spec's dnsZone with the hosted zone. external-dns needs the zone's ID there, and not its name.",
	},
	{
		id: "dns-owner", blame: Cluster, lasts: untilRound,
		patterns: []pattern{unwritten("gives the name to the owner", `a TXT record gives the name to the owner (?P<item>[^\s,]+)`)},
		summary:  "{key} leaves the API's DNS record alone, since a TXT record gives it to the owner {items}.",
		next:     "If that owner is gone, delete the TXT records at the API's name and at a-NAME. Otherwise choose another --cluster-name.",
	},
	{
		id: "dns-no-address", blame: Cluster, lasts: untilRound,
		patterns: []pattern{unwritten("has no external address", `the control plane's node (?P<item>\S+) has no external address`)},
		summary:  "{key} has no address for the API's DNS record, since the node {items} has no external one.",
		next:     "Give the control plane a public address, or put a load balancer in front of it with --api-loadbalancer-type.",
	},
}
