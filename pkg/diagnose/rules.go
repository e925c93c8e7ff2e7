package diagnose

import "slices"

// rules are in the order of their likelihood to be the cause: a cause comes before what it brings about.
var rules = slices.Concat(harnessRules, cloudRules, clusterRules, laterRules)

var harnessRules = []rule{
	{
		id: "aborted", blame: Harness,
		signs: []sign{
			on("interrupted by SIG", `interrupted by (?P<name>SIG[A-Z]+)`),
			on("Entrypoint received interrupt", `(?P<name>Entrypoint) received interrupt`),
			on("Captured ^C", `Captured (?P<name>\^C)`),
		},
		summary: "The run was interrupted ({names}) before it could finish.",
		next:    "Prow sends a signal when a job times out or a newer run replaces it. Any finding below is what the run was waiting for.",
	},
	{
		id: "deadline", blame: Harness,
		signs: []sign{
			on("the --deadline of", `reached the --deadline of (?P<key>[\dhms.]+)`),
			on("did not finish before", `Process did not finish before (?P<key>\S+) timeout`),
		},
		summary: "The job ran into its time limit of {key}.",
		next:    "See which step took the time. Any finding below is what the run was waiting for.",
	},
	{
		id: "disk", blame: Harness, clears: anyPhase,
		signs:   []sign{on("no space left on device", `(?P<key>no space left on device)`), on("read-only file system", `(?P<key>read-only file system)`)},
		summary: "A file could not be written: {key}.",
		next:    "Free the disk, or point --artifacts, --rundir and XDG_STATE_HOME at one that can be written.",
	},
	{
		id: "tester-release", blame: Harness,
		signs:   []sign{on("from published releases", `failed to get (?P<key>[\w ]+?) package from published releases: failed to get latest release name`)},
		summary: "The tester could not resolve the release for {key}: it failed to read the version marker, and no test ran.",
		next:    "Run the job again. Upstream's tester reads the marker once, with no retry; --test-package-version avoids the lookup.",
	},
	{
		id: "download", blame: Harness, clears: booting | inTests,
		signs: []sign{
			on("from any source", `cannot get (?P<item>.+?) from any source`),
			on("from published releases", `failed to get (?P<item>[\w ]+? package) from published releases: (?:failed to (?:download|extract|open)|[^f])`),
			on("failed to download kops", `failed to download (?P<item>kops)`),
			on("cannot determine hash for", `cannot determine hash for "(?P<item>[^"]+)"`),
		},
		summary: "Could not get {items}.",
		next:    "Each attempt is listed with its reason. Check the URL; if the hosts were down, run again or add a --mirror.",
	},
	{
		id: "name-taken", blame: Harness,
		signs:   []sign{on("is in use, and", `the cluster name (?P<key>\S+) is in use, and (?P<name>[^(]+) \(`)},
		summary: "The cluster name {key} is in use, and {names}.",
		next:    "Choose another --cluster-name, or delete that cluster with --down.",
	},
	{
		id: "namesake", blame: Harness,
		signs:   []sign{on("nothing was deleted, so", `kops would also delete (?P<key>\S+), which is not this cluster's; nothing was deleted, so`)},
		summary: "The cluster was not deleted, because kops would also have deleted {key}.",
		next:    "Run again with --sweep=delete, which goes by tags and not by the start of a name.",
	},
	{
		id: "hosted-zone", blame: Harness,
		signs: []sign{
			on("no Route 53 hosted zone", `no Route 53 hosted zone in this account holds (?P<key>[\w.-]+\w)`),
			on("No matching hosted zones", `No matching hosted zones found for "\.?(?P<key>[^"]+)"`),
		},
		summary: "The account has no hosted zone for {key}.",
		next:    "Set KOPS_DNS_DOMAIN to a zone that the account owns, or put --dns=none in --create-args.",
	},
	{
		id: "launch-impossible", blame: Harness,
		signs:   []sign{on("can never launch", `group (?P<item>\S+) has \d+ of \d+ and can never launch one: (?P<name>[^.]*(?:\.\w[^.]*)*)`)},
		summary: "AWS can never launch the instances of {items}: {names}.",
		next:    "Correct the image, machine type or zone in --create-args.",
	},
	{
		id: "kops-crashed", blame: Cluster,
		signs:   []sign{on("signal: ", `kops (?P<key>create|update|edit|toolbox): signal: (?P<name>[a-z ]+[a-z])`)},
		summary: "kops {key} ended with a signal ({names}).",
		next:    "kops.log has its output. A kill usually means that the job ran out of memory.",
	},
}

var cloudRules = []rule{
	{
		id: "credentials", blame: Cloud, clears: booting | inTests,
		signs: []sign{
			on("Expired", `\b(?P<name>ExpiredToken|RequestExpired)(?:Exception)?\b`),
			on("InvalidClientTokenId", `(?P<name>InvalidClientTokenId)`),
			on("no working AWS credentials", `no working AWS credentials.*?(?P<name>failed to refresh cached credentials)`),
			on("NoCredentialProviders", `(?P<name>NoCredentialProviders)`),
		},
		summary: "The cloud credentials are missing, wrong or expired ({names}).",
		next:    "Renew them, with a lifetime longer than the job's. Then run --down, since nothing could be deleted without them.",
	},
	{
		id: "quota", blame: Cloud, clears: booting,
		signs: []sign{
			on("vCPU limit", `more vCPU capacity than your current (?P<name>vCPU limit of \d+)`),
			on("Exceeded", `\b(?P<name>(?:Vcpu|Instance|Vpc|Address|NatGateway|InternetGateway|Volume|SecurityGroup|NetworkInterface)LimitExceeded|MaxSpotInstanceCountExceeded)\b`),
			on("Cannot exceed quota", `Cannot exceed quota for (?P<name>\w+)`),
			on("TooMany", `\b(?P<name>TooMany(?:Buckets|LoadBalancers|TargetGroups))\b`),
			on("Quota '", `Quota '(?P<name>\w+)' exceeded`),
		},
		summary: "A quota of the account is used up ({names}).",
		next:    "Look for leaked clusters with kops-e2e janitor, or ask for a higher quota.",
	},
	{
		id: "capacity", blame: Cloud, clears: booting,
		signs: []sign{
			on("do not have sufficient", `do not have sufficient (?P<item>\S+) capacity`),
			on("InsufficientInstanceCapacity", `InsufficientInstanceCapacity`),
			on("RESOURCE_POOL_EXHAUSTED", `ZONE_RESOURCE_POOL_EXHAUSTED`),
		},
		summary: "The cloud has no capacity for the machines[ ({items})] in that zone.",
		next:    "Run again, or name another zone or machine type.",
	},
	{
		id: "iam-propagation", blame: Cloud, clears: booting | validating,
		signs:   []sign{on("Invalid IAM Instance Profile", `Invalid IAM Instance Profile`), on("IAM Instance Profile to be propagated", `to be propagated`)},
		summary: "EC2 does not see the new IAM instance profile.",
		next:    "IAM usually catches up within a minute. If it never did, check that the profile exists, and run again.",
	},
}

var laterRules = []rule{
	{
		id: "tests-failed", blame: Test,
		signs: []sign{
			on("[FAIL] ", `^\s*\[FAIL\] (?P<item>.*\S)`), on("[Fail] ", `^\s*\[Fail\] (?P<item>.*\S)`),
			on("[TIMEDOUT] ", `^\s*\[TIMEDOUT\] (?P<item>\[.*\S)`),
		},
		summary: "{count} {test|tests} failed: {items}.",
		next:    "The JUnit files have each failure's output.",
	},
	{
		id: "deletion-blocked", blame: Cloud, clears: deleting,
		signs: []sign{
			on(" remain:", `(?P<name>\d+ resources) of \S+ remain:`),
			on("DependencyViolation", `^\s*(?P<item>\S+ \S+)(?: in [\w-]+)?: operation error .*DependencyViolation`),
			on("still has dependencies", `(?P<item>\S+)\s+still has dependencies`),
			on("deleting resources; giving up", `not making progress deleting resources`),
			on("during resources deletion", `wait time exceeded during resources deletion`),
		},
		summary: "The cluster could not be deleted in full[: something depends on {items}].",
		next:    "Remove whatever foreign resource is in the way, and run --down again. sweep.json lists what remains.",
	},
	{
		id: "throttling", blame: Cloud, clears: anyPhase,
		signs: []sign{
			on("Throttling", `(?:api error |\b)(?P<name>Throttling(?:Exception)?): `),
			on("RequestLimitExceeded", `(?P<name>RequestLimitExceeded)`), on("SlowDown", `(?P<name>SlowDown): `),
		},
		summary: "AWS throttled the account's calls ({names}).",
		next:    "Run again, or run fewer jobs in the account at once.",
	},
	{
		// kops drops the error of the read, and parses what it did not get.
		id: "state-store-unreadable", blame: Cloud,
		signs:   []sign{on("parsing secret from", `parsing secret from "(?P<key>\w+://[^/"]+)[^"]*": unexpected end of JSON input`)},
		summary: "kops could not read one of its secrets from {key}, and does not say why.",
		next:    "Run again: the store was most likely throttled or out of reach. If it repeats, check that the credentials may read the store.",
	},
	{
		id: "not-ready-in-time", blame: Cluster, clears: booting,
		signs: []sign{
			on("wait time exceeded during validation", `wait time exceeded during validation`),
			on("is not ready: gave up", `the cluster is not ready: gave up after (?P<item>[\dhms.]+)`),
		},
		summary: "The cluster did not become ready in time[ ({items})].",
		next:    "If it was still making progress, raise --validation-wait.",
	},
}

// passes are the lines that show a phase to be over, or about to be told afresh.
var passes = []struct {
	sign
	phase phase
}{
	{on("INSTANCE GROUPS", `INSTANCE GROUPS`), validating},
	{on("the cluster is not ready: ", `the cluster is not ready: `), validating},
	{on("Your cluster ", `Your cluster \S+ is ready`), validating | booting},
	{on("cluster reported as up", `cluster reported as up`), validating | booting},
	{on(" Up: passed", `\] Up: passed`), validating | booting},
	{on("Test Suite Passed", `Test Suite Passed`), inTests},
	{on(" Test: passed", `\] Test: passed`), inTests},
	{on("Deleted cluster: ", `Deleted cluster: "`), deleting},
	{on(" Down: passed", `\] Down: passed`), deleting},
}
