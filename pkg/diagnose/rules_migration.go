package diagnose

// migrationRules come before clusterRules, because the storage migration starts only after the gates have passed.
var migrationRules = []rule{
	{
		id: "migration-webhook", blame: Cluster,
		patterns: []pattern{on("cannot migrate ", `cannot migrate (?P<item>[^:]+?), because the webhook (?P<key>[^:]+?) cannot be called`)},
		summary:  "The storage migration failed[ for {items}], because the API server cannot call the webhook {key}.",
		next:     "Check that the webhook's service has ready pods since the upgrade, and that the new control plane has a route to them.",
	},
	{
		id: "migration-refused", blame: Cluster,
		patterns: []pattern{on("cannot migrate ", `cannot migrate (?P<item>[^:]+?), because (?P<key>[^:]+?) refused the request`)},
		summary:  "The storage migration failed[ for {items}], because {key} refused the request.",
		next:     "Correct or delete the objects, or allow an unchanged write of them. --skip-storage-migration leaves the migration out.",
	},
	{
		id: "migration-failed", blame: Cluster,
		patterns: []pattern{on("cannot migrate ", `cannot migrate (?P<item>[^:]+?), because (?P<key>the \w+ failed \([^()]*\))`)},
		summary:  "The storage migration failed[ for {items}], because {key}.",
		next:     "Read kube-apiserver.log and etcd.log of the control plane. For an aggregated API, check the pods behind its service.",
	},
}
