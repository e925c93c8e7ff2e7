package diagnose

import "github.com/kubetest2kops/kubetest2-kops/internal/failure"

// apiDown appears twice among the rules: a dead API server is the cause of an unwritten
// record, and an unwritten record is the cause of an API name that does not answer.
func apiDown(typedAs failure.Rule, patterns ...pattern) *rule {
	return &rule{
		id: "api-down", typedAs: typedAs, blame: Cluster, rank: symptom, lasts: untilRound, patterns: patterns,
		summary: "The API server at {key} is not ready, or cannot be reached[: {says}].",
		next:    "Read kube-apiserver.log and kops-configuration.log of the control plane, and check that --admin-access holds this machine.",
	}
}

var clusterRules = []*rule{
	apiDown(failure.ControlPlaneDown, on("own address either", `the API server at (?P<key>\S+) cannot be reached by the control plane's own address either`)),
	dnsPlaceholder,
	{
		id: "dns-not-served", blame: Cloud, rank: symptom, lasts: untilRound,
		patterns: []pattern{on("written but not served", `the DNS name (?P<key>\S+) because it is written but not served`)},
		summary:  "The record of {key} is in the DNS zone, and the zone's name servers do not serve it.",
		next:     "Check that the domain is delegated to this hosted zone, and not to another of the same name.",
	},
	{
		id: "dns-stale-resolver", blame: Harness, rank: symptom, lasts: untilRound,
		patterns: []pattern{on("resolver still holds", `the DNS name (?P<key>\S+) because your resolver still holds`)},
		summary:  "This machine's resolver holds an old answer for {key}.",
		next:     "Flush the resolver's cache, or raise --validation-wait.",
	},
	apiDown(failure.APIDown,
		on("waiting for the API server", `waiting for the API server at (?P<key>\S+) because`),
		on("error listing nodes", `error listing nodes: Get "?(?P<key>https://[^/"]+)`),
	),
	validationFailed, groupShort, controlPlaneUnhealthy, nodeNotJoined,
	{
		id: "kubelet-certificate", blame: Cluster, lasts: untilRound,
		patterns: []pattern{
			on("tls: internal error", `https://\[?(?P<item>[\w.:-]+?)\]?:10250/.*?remote error: tls: internal error`),
			on("tls: internal error", `kubelet of node (?P<item>\S+) does not answer \([^;]*tls: internal error`),
			on("kubelet-serving)", `certificate request \S+ of (?P<item>\S+) is pending`),
		},
		summary: "The {kubelet|kubelets} at {items} had no serving certificate.",
		next:    "Look at the node's certificate signing request (kubectl get csr), and at whatever should approve it.",
	},
	{
		id: "kubelet-unreachable", blame: Cluster, rank: symptom, lasts: untilRound,
		patterns: []pattern{on("does not answer", `kubelet of node (?P<item>\S+) does not answer \([^;]*(?:dial tcp|gave up after|deadline exceeded)`)},
		summary:  "The API server cannot reach the {kubelet|kubelets} of {items}.",
		next:     "Read the node's kubelet.log, and check that port 10250 is open to the control plane.",
	},
	podImagePull,
	podCrashLoop,
	nodeCondition,
	{
		id: "webhook-unreachable", blame: Cluster, lasts: untilRound,
		patterns: []pattern{
			on("failed calling", `(?:(?:^| )(?P<item>(?:-n \S+ )?[\w.-]+/\S+): Internal error occurred: )?failed calling (?:admission )?webhook "(?P<name>[^"]+)": `+
				`(?:failed to call webhook: )?Post "?https://(?P<key>[\w.-]+)\S* (?:dial tcp|no endpoints|context deadline|net/http: request canceled|service "|x509:|tls:)`),
			on("cannot be reached by the API", `webhook (?P<name>\S+) cannot be reached by the API server \(Post "?https://(?P<key>[\w.-]+)`),
			on("no ready endpoints", `webhook (?P<name>\S+) has no ready endpoints behind service (?P<key>[\w./-]+)`),
		},
		summary: "[{count} {resource|resources} failed for one reason. ]The API server cannot reach the service {key}, which is behind the {#webhook|webhooks} {names}.",
		next:    "Check that the service has ready pods, and that the control plane has a route to them.",
	},
	{
		id: "apiservice-down", blame: Cluster, lasts: untilRound,
		patterns: []pattern{
			on("is not available (", `APIService (?P<item>\S+) is not available`),
			on("complete list of server APIs", `complete list of server APIs: (?P<item>[\w./-]+): (?:the server is currently unable|stale GroupVersion)`),
		},
		summary: "The aggregated {API|APIs} {items} {is|are} not available.",
		next:    "Check the pods behind its service. Until it is back, discovery fails and namespaces cannot be deleted.",
	},
	podPending, validationRow,
}

// These are also the rows of kops' validation table, or have a root cause in the dump.
var (
	dnsPlaceholder = &rule{
		id: "dns-placeholder", blame: Cluster, rank: symptom, lasts: untilRound,
		patterns: []pattern{
			on("has not written it", `because (?P<key>\S+) has not written it.*?(?:placeholder (?P<item>[\da-f.:]+)|no record)`),
		},
		summary: "{key} has not written the API's DNS record[, which holds the placeholder {items}].",
		next:    "Read that add-on's log, and check that its role may change the hosted zone. If it has no pod, the control plane did not start.",
	}
	nodeNotJoined = &rule{
		id: "node-not-joined", blame: Cluster, rank: symptom, lasts: untilRound,
		patterns: []pattern{
			on("has not joined", `instance (?P<item>\S+) of group \S+ has not joined`),
			on("have not joined", `\d+ of \d+ machines have not joined`),
		},
		summary: "{Machine|Machines}[ {items}] did not join the cluster.",
		next:    "Read the machine's kops-configuration.log and kubelet.log, or its console output in diagnostics/console.",
	}
	podImagePull = &rule{
		id: "pod-image-pull", blame: Cluster, rank: symptom, lasts: untilRound,
		patterns: []pattern{
			on("ImagePull", `pod (?P<item>\S+) is waiting: (?:ImagePullBackOff|ErrImagePull)`),
			on("ImagePull", `(?P<item>[a-z][\w.-]+)\s+\d+/\d+\s+(?:Init:)?(?:ImagePullBackOff|ErrImagePull)`),
		},
		summary: "{Pod|Pods} {items} cannot pull an image.",
		next:    "Check that the image's name and tag exist, and that the nodes can reach its registry.",
	}
	podCrashLoop = &rule{
		id: "pod-crash-loop", blame: Cluster, rank: symptom, lasts: untilRound,
		patterns: []pattern{
			on("CrashLoopBackOff", `pod (?P<item>\S+) is waiting: CrashLoopBackOff`),
			on("CrashLoopBackOff", `(?P<item>[a-z][\w.-]+)\s+\d+/\d+\s+(?:Init:)?CrashLoopBackOff`),
			on("restarting failed container=", `restarting failed container=(?P<name>\S+) pod=(?P<item>[a-z\d.-]+)_`),
		},
		summary: "{Pod|Pods} {items} {keeps|keep} crashing[, in the {#container|containers} {names}].",
		next:    "Read the container's .previous.log under cluster-info.",
	}
	nodeCondition = &rule{
		id: "node-condition", blame: Cluster, rank: symptom, lasts: untilRound,
		patterns: []pattern{
			on("has condition", `node (?P<item>\S+) has condition (?P<name>Ready=(?:False|Unknown)|\w*(?:Pressure|Unavailable|Deadlock|Problem|Readonly\w*|Restart|Unhealthy)=True)`),
			on("is not ready (", `node (?P<item>\S+) is not ready \((?P<name>\w+=\w+|it has reported nothing)`),
			on("instead of", `Condition (?P<name>\w+) of node (?P<item>\S+) is \w+ instead of`),
		},
		summary: "{Node|Nodes} {items} {has|have} an unexpected condition: {names}.",
		next:    "Read the node's kubelet.log. A network plugin that has not started is the usual reason.",
	}
	podPending = &rule{
		id: "pod-pending", blame: Cluster, rank: symptom, lasts: untilRound,
		patterns: []pattern{
			on("pod kube-system/", `\bpod (?P<item>[\w.-]+/[\w.-]+) is (?:pending|not ready|waiting: (?:ContainerCreating|Create\w+))`),
		},
		summary: "{Pod|Pods} {items} did not become ready[ ({names})].",
		next:    "The events in diagnostics/events.txt, or under cluster-info, say what each is waiting for.",
	}
	validationFailed = &rule{
		id: "api-down", blame: Cluster, rank: symptom, lasts: untilRound,
		summary: "kops cannot validate the cluster: {says}.",
		next:    "Check that the control plane has started, that the API's name resolves, and that the kubeconfig is this cluster's.",
	}
	groupShort = &rule{
		id: "group-short", blame: Cloud, rank: symptom, lasts: untilRound,
		summary: "The instance {group|groups} {items} {has|have} not launched {its|their} machines ({names}).",
		next:    "Read the group's scaling activities, or on GCE its errors. A quota, a zone without capacity and a wrong image are the usual reasons.",
	}
	controlPlaneUnhealthy = &rule{
		id: "control-plane-unhealthy", blame: Cluster, rank: symptom, lasts: untilRound,
		summary: "The control plane is not whole: {items}.",
		next:    "Read that component's log in the control-plane machine's folder, and its kubelet.log.",
	}
	validationRow = &rule{
		id: "validation-failed", blame: Cluster, rank: symptom, lasts: untilRound,
		summary: "kops' validation fails for {items}: {says}.",
		next:    "Run kops validate cluster to see whether it still fails.",
	}
)
