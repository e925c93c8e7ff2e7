package diagnose

// upgradeRules come before clusterRules. A roll explains the unready cluster that it leaves, and the later checks
// start only after the gates have passed.
var upgradeRules = []*rule{
	{
		id: "drain-blocked", blame: Cluster,
		patterns: []pattern{on("cannot evict pod", `the drain of node (?P<name>\S+) cannot evict pod (?P<item>\S+), because PodDisruptionBudget (?P<key>\S+) allows`)},
		summary:  "The PodDisruptionBudget {key} blocked the upgrade: the drain of {#node|nodes} {names} cannot evict {pod|pods} {items}.",
		next:     "Give the budget's pods more ready replicas, or loosen the budget. Then run the same upgrade again, which resumes it.",
	},
	{
		id: "upgrade-unsupported", blame: Harness,
		summary: "kops {key} cannot upgrade a cluster on this cloud, since it replaces no machine there.",
		next:    "Upgrade to a later kops, or leave out the --upgrade flags.",
	},
	{
		id: "new-control-plane-down", blame: Cluster,
		summary: "The upgrade replaced a control-plane machine, and the new one, with Kubernetes {key}, did not start.",
		next:    "Read kops-configuration.log, kube-apiserver.log and etcd.log of the new machine, or its console output in diagnostics/console.",
	},
	{
		id: "left-behind", blame: Cluster,
		patterns: []pattern{on("was left behind", `(?P<item>(?:the API server|node \S+) \([^()]*\)) was left behind`)},
		summary:  "The upgrade did not reach {items}.",
		next:     "Look in kops.log for why kops did not replace the machine, and in its kops-configuration.log for the version that it installed.",
	},
	{
		id: "kubeconfig-broken", blame: Cluster,
		summary: "The kubeconfig from before the upgrade no longer works for {key}, so every user would have to export a new one.",
		next:    "Look in kops' preview, in kops.log, for a change to the API's address or to the certificate authority.",
	},
	{
		id: "disruption-exceeded", blame: Cluster,
		summary: "The upgrade's outages took {key} in total, over the limit of {items}.",
		next:    "The report's timeline shows each outage. A single control-plane machine always has one, as does a Deployment with one replica.",
	},
	{
		id: "disruption-unknown", blame: Harness,
		summary: "A part of the upgrade was not watched, so its outages may be over the limit of {items}.",
		next:    "Measure the upgrade on a new cluster, in one call. To finish this one, run it again without --max-upgrade-disruption.",
	},
	{
		id: "upgrade-unfinished", blame: Cluster,
		summary: "No test ran, since the last upgrade of {key} has not passed.",
		next:    "Run the same upgrade again, which resumes it.",
	},
	{
		id: "wrong-version", blame: Cluster,
		summary: "The API server reports {key}, and should run {items}.",
		next:    "After a change of the spec, roll the control plane with kops reconcile cluster. For your own build, check that its URL ends in its version.",
	},
	{
		id: "version-unknown", blame: Harness,
		summary: "The call cannot tell whether {key} runs the version in its spec.",
		next:    "The error says whether the API server or the state store did not answer. Check that one, and run the call again.",
	},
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
