package diagnose

var cloudRules = []*rule{
	credentials, quota, capacity,
	{
		id: "iam-propagation", blame: Cloud, rank: passing, lasts: untilRound,
		patterns: []pattern{on("Invalid IAM Instance Profile", `Invalid IAM Instance Profile`), on("IAM Instance Profile to be propagated", `to be propagated`)},
		summary:  "EC2 does not see the new IAM instance profile[, for {about}].",
		next:     "IAM usually catches up within a minute. If it never did, check that the profile exists, and run again.",
	},
	storeMissing, serviceDisabled, callDenied, cloudOutage, boskosEmpty, boskosFailed,
}

// These have patterns for the messages that the clouds also give outside an error, as in a scaling activity.
var (
	credentials = &rule{
		id: "credentials", blame: Cloud, lasts: untilPass,
		patterns: []pattern{
			on("Expired", `\b(?P<name>ExpiredToken|RequestExpired)(?:Exception)?\b`),
			on("InvalidClientTokenId", `(?P<name>InvalidClientTokenId)`),
			on("no working AWS credentials", `no working AWS credentials.*?(?P<name>failed to refresh cached credentials)`),
			on("NoCredentialProviders", `(?P<name>NoCredentialProviders)`),
			on("no working Google credentials", `(?P<name>no working Google credentials)`),
			on("could not find default credentials", `^[^(]*(?P<name>could not find default credentials)`),
		},
		summary: "The cloud credentials are missing, wrong or expired ({names})[: {says}].",
		next:    "Renew them, with a lifetime longer than the job's. Then run --down, since nothing could be deleted without them.",
	}
	quota = &rule{
		id: "quota", blame: Cloud, lasts: untilPass,
		patterns: []pattern{
			on("vCPU limit", `more vCPU capacity than your current (?P<name>vCPU limit of \d+)`),
			on("Exceeded", `\b(?P<name>(?:Vcpu|Instance|Vpc|Address|NatGateway|InternetGateway|Volume|SecurityGroup|NetworkInterface)LimitExceeded|MaxSpotInstanceCountExceeded)\b`),
			on("spot instance count", `(?P<name>Max spot instance count) exceeded`),
			on("Cannot exceed quota", `Cannot exceed quota for (?P<name>\w+)`),
			on("Quota '", `Quota '(?P<name>\w+)' exceeded(?:\. *(?P<name> Limit: [\d.]+ (?:in region [\w-]+|globally)))?`),
		},
		summary: "A quota of the account is used up ({names})[, for {about}][: {says}].",
		next:    "Look for leaked clusters, on AWS or GCE with kops-e2e janitor, or ask for a higher quota.",
	}
	capacity = &rule{
		id: "capacity", blame: Cloud, lasts: untilPass,
		patterns: []pattern{
			on("do not have sufficient", `do not have sufficient (?P<item>\S+) capacity`),
			on("InsufficientInstanceCapacity", `InsufficientInstanceCapacity`),
			on("UnfulfillableCapacity", `UnfulfillableCapacity`),
			on("no Spot capacity", `There is no Spot capacity available`),
			on("enough resources", `zones/(?P<key>[\w-]+)' does not have enough resources`),
			on("RESOURCE_POOL_EXHAUSTED", `ZONE_RESOURCE_POOL_EXHAUSTED(?:.*zones/(?P<key>[\w-]+)')?`),
		},
		summary: "The cloud has no capacity for the machines[ ({items})] in the zone {key}[ ({names})][: {says}].",
		next:    "Run again, or name another zone or machine type.",
	}
	throttling = &rule{
		id: "throttling", blame: Cloud, rank: passing, lasts: untilPass,
		patterns: []pattern{
			on("Throttling", `(?:api error |\b)(?P<name>Throttling(?:Exception)?): `),
			on("RequestLimitExceeded", `(?P<name>RequestLimitExceeded)`), on("SlowDown", `(?P<name>SlowDown): `),
		},
		summary: "The cloud throttled the account's calls[ ({names})][, for {about}][: {says}].",
		next:    "Run again, or run fewer jobs in the account at once.",
	}
	deletionBlocked = &rule{
		id: "deletion-blocked", blame: Cloud, lasts: untilPass,
		patterns: []pattern{
			on(" remain:", `(?P<name>\d+ resources) of \S+ remain:`),
			on(" remains:", `(?P<name>1 resource) of \S+ remains:`),
			on("DependencyViolation", `(?:^\s*|  )(?P<item>\S+ \S+)(?: in [\w-]+)?: operation error .*DependencyViolation`),
			on("deleting resources; giving up", `not making progress deleting resources`),
			on("during resources deletion", `wait time exceeded during resources deletion`),
		},
		summary: "The cluster could not be deleted in full[: something depends on {items}][ ({says})].",
		next:    "Remove whatever foreign resource is in the way, and run --down with the cluster's --cluster-name. sweep.json, or after Up another sweep-*.json, lists what remains.",
	}
)

var (
	permissionDenied = &rule{
		id: "permission-denied", blame: Harness, lasts: untilPass,
		summary: "Google denied the {permission|permissions} {items}[, for {about}].",
		next:    "Check the project's name, and grant the roles that docs/gce.md lists.",
	}
	callDenied = &rule{
		id: "permission-denied", blame: Harness, lasts: untilPass,
		summary: "The credentials[ of {key}] may not call {items}[ ({names})][, for {about}][: {says}].",
		next:    "Grant that permission to the identity that made the call. docs/iam-policy.json and docs/gce.md list what a job needs.",
	}
	storeMissing = &rule{
		id: "store-missing", blame: Harness, lasts: untilPass,
		summary: "The bucket {key} does not exist[ ({names})].",
	}
	serviceDisabled = &rule{
		id: "service-disabled", blame: Harness, lasts: untilPass,
		summary: "The account may not use a service or an image yet ({names})[, for {about}][: {says}].",
		next:    "Enable the service or accept the terms in the cloud's console, and run again.",
	}
	cloudOutage = &rule{
		id: "cloud-outage", blame: Cloud, rank: passing, lasts: untilPass,
		summary: "{key} had an error of its own ({names})[ in {items}][, for {about}][: {says}].",
		next:    "Run again. If it repeats, look at the cloud's status page.",
	}
	cloudError = &rule{
		id: "cloud-error", blame: Unknown, lasts: untilPass, generic: true,
		summary: "{key} refused {items}[ ({names})][, for {about}][: {says}].",
		next:    "Look the code up in the cloud's reference. If it names a value of the job, change that in --create-args; otherwise kops sent a wrong request.",
	}
	deletionFailing = &rule{
		id: "deletion-refused", blame: Cloud, lasts: untilPass,
		summary: "kops could not delete {about}[ ({names})]: {says}.",
		next:    "Mend that, and run --down with the cluster's --cluster-name.",
	}
	boskosEmpty = &rule{
		id: "boskos", blame: Harness, lasts: untilPass,
		summary: "Boskos has no free resource[ of type {key}]: {says}.",
		next:    "Run again later. If it repeats, check --boskos-resource-type, and whether Boskos' janitor keeps up.",
	}
	boskosFailed = &rule{
		id: "boskos", blame: Harness, lasts: untilPass,
		summary: "Boskos gave no resource[ of type {key}]: {says}.",
		next:    "Check that Boskos is up at --boskos-location. Outside Prow, name a project with --gcp-project.",
	}
)
