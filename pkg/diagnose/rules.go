package diagnose

import (
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
)

// rules are in order of priority, a cause before its effects. That order decides among the findings of one error, and
// among symptoms.
var rules = slices.Concat(harnessRules, cloudRules, mistakeRules, programRules, machineRules, upgradeRules, dnsRules, timelineRules, clusterRules, laterRules, genericRules)

var harnessRules = []*rule{
	{
		id: "aborted", blame: Harness,
		patterns: []pattern{
			on("interrupted by SIG", `interrupted by (?P<name>SIG[A-Z]+)`),
			on("Entrypoint received interrupt", `(?P<name>Entrypoint) received interrupt`),
			on("Captured ^C", `Captured (?P<name>\^C)`),
		},
		summary: "The run was interrupted ({names}) before it could finish.",
		next:    "Prow sends a signal when a job times out or a newer run replaces it. kops-e2e explain on the artifacts also lists what the run was waiting for.",
	},
	killed,
	{
		id: "deadline", blame: Harness, rank: limit,
		patterns: []pattern{
			on("the --deadline of", `reached the --deadline of (?P<key>[\dhms.]+)`),
			on("did not finish before", `Process did not finish before (?P<key>\S+) timeout`),
		},
		summary: "The job ran into its time limit of {key}.",
		next:    "See which step took the time. kops-e2e explain on the artifacts also lists what the run was waiting for.",
	},
	{
		id: "lease-lost", blame: Harness,
		summary: "The run has no confirmed lease of the project {key}, which another job may hold, so it stopped using the project.",
		next:    "Run the job again; Boskos' janitor cleans the project. Check that Boskos is up, and that no 30 minutes pass between the job's calls without a heartbeat.",
	},
	{
		id: "cluster-lost", blame: Harness,
		summary: "The call lost its cluster {key} while it was using it: {names}.",
		next:    "The results say nothing about the cluster or the tests. Run the job again, and give runs that overlap their own --cluster-name.",
	},
	disk,
	programMissing,
	clockBehind,
	{
		id: "tester-release", blame: Harness,
		patterns: []pattern{on("from published releases", `failed to get (?P<key>[\w ]+?) package from published releases: failed to get latest release name`)},
		summary:  "The tester could not resolve the release for {key}: it failed to read the version marker, and no test ran.",
		next:     "Run the job again. Upstream's tester reads the marker once, with no retry; --test-package-version avoids the lookup.",
	},
	{
		id: "download", blame: Harness, lasts: untilPass,
		patterns: []pattern{
			on("from any source", `cannot get (?P<item>.+?) from any source`),
			on("from published releases", `failed to get (?P<item>[\w ]+? package) from published releases: (?P<name>(?:failed to (?:download|extract|open)|[^f]).*)`),
			on("failed to download kops", `failed to download (?P<item>kops)(?:[^:]*: (?P<name>.*))?`),
			on("cannot determine hash for", `cannot determine hash for "(?P<item>[^"]+)"`),
		},
		summary: "Could not get {items}[: {names}].",
		next:    "Check the version, the URL and the reason in the error. If the hosts were down, run again, or give this deployer a --mirror.",
	},
	{
		id: "name-taken", blame: Harness,
		summary: "The cluster name {key} is in use, and {names}.",
		next:    "Choose another --cluster-name, or follow the advice in the error.",
	},
	{
		id: "not-owned", blame: Harness,
		summary: "Down did not delete the cluster {key}, since {names}.",
		next:    "The error says whose cluster it is, and what you can do.",
	},
	{
		id: "cluster-not-selected", blame: Harness,
		summary: "The call could not be pointed at the cluster {key}.",
		next:    "The error says why. Check --cluster-name, KOPS_STATE_STORE and KUBECONFIG.",
	},
	{
		id: "kubernetes-too-old", blame: Harness,
		patterns: []pattern{
			on("is too old for kops", `the Kubernetes (?P<item>\S+ is too old for kops [^\s,]+)`),
			on("kubernetes upgrade is required", `kubernetes upgrade is required`),
		},
		summary: "The job's kops no longer supports its Kubernetes[: {items}].",
		next:    "Raise --kubernetes-version or --upgrade-kubernetes-version, or take an older kops.",
	},
	{
		id: "namesake", blame: Harness,
		summary: "The cluster was not deleted, because kops would also have deleted {key}.",
		next:    "Run again with --sweep=delete, which goes by tags and not by the start of a name.",
	},
	{
		id: "region-unsearched", blame: Harness,
		summary: "A cluster named {key} may be running in a region that could not be searched, so its {items} and the like were left alone.",
		next:    "Choose another --cluster-name, or run --down with credentials that may read every region.",
	},
	{
		id: "hosted-zone", blame: Harness,
		patterns: []pattern{
			on("no Route 53 hosted zone", `no Route 53 hosted zone in this account holds (?P<key>[\w.-]+\w)`),
			on("No matching hosted zones", `No matching hosted zones found for "\.?(?P<key>[^"]+)"`),
		},
		summary: "The account has no hosted zone for {key}.",
		next:    "Set KOPS_DNS_DOMAIN to a zone that the account owns, or put --dns=none in --create-args.",
	},
	{
		id: "launch-impossible", blame: Harness,
		patterns: []pattern{on("can never launch", `group (?P<item>\S+) has \d+ of \d+ and can never launch one: (?P<name>[^.]*(?:\.\w[^.]*)*)`)},
		summary:  "The cloud can never launch the instances of {items}: {names}.",
		next:     "Correct the image, machine type or zone in --create-args.",
	},
	{
		id: "kops-crashed", blame: Cluster,
		patterns: []pattern{on("signal: ", `kops (?P<key>create|update|edit|toolbox): signal: (?P<name>[a-z ]+[a-z])`)},
		summary:  "kops {key} ended with a signal ({names}).",
		next:     "kops.log has its output. A kill usually means that the job ran out of memory.",
	},
}

var laterRules = []*rule{
	{
		id: "no-tests", blame: Harness,
		patterns: []pattern{on("no test ran: ", `(?:^|Error: )no test ran: (?P<key>.*\S)`)},
		summary:  "No test ran: {key}.",
		next:     "Correct the tester's arguments. If a run without tests is meant, add --allow-no-tests.",
	},
	noSpecs, badFlag,
	{
		id: "rerun-incomplete", blame: Harness,
		patterns: []pattern{on("--rerun-failed did not run ", `--rerun-failed did not run (?P<key>.*\S)`)},
		summary:  "The suite skipped or lacks {key}.",
		next:     "Use the version of the tests that the last call used, or add --allow-no-tests.",
	},
	suiteTimeout, suiteCrashed,
	suiteSetupFailed, testsFailed, testsPanicked, loadTestFailed, unnamedTestFailed,
	{
		id: "report-broken", blame: Test,
		summary: "The tester exited 0, but the tests' results are unknown: {key}.",
		next:    "Look for a test program that crashed or was killed, or a script that hides its exit status.",
	},
	{
		id: "listing-denied", blame: Harness, lasts: untilPass,
		patterns: []pattern{
			on("has in the account: ", `not allowed to list what (?P<key>\S+) has in the account: .*?Required '(?P<item>[\w.]+)' permission`),
			on("has in the account: ", `not allowed to list what (?P<key>\S+) has in the account: (?:.*?operation error (?P<item>[\w ]+: \w+),)?`),
		},
		summary: "The credentials may not list what {key} has in the account[ ({items})], so the cluster may still be running.",
		next:    "Grant that permission (docs/iam-policy.json lists them for AWS, docs/gce.md for GCE), and repeat the call. A Down that fails keeps the state and the run record.",
	},
	{
		// A missing permission or a protection is the account's own setting, and no fault of the cloud.
		id: "deletion-refused", blame: Harness, lasts: untilPass,
		patterns: []pattern{
			on(": operation error ", `(?:^\s*|  )(?P<item>[a-z-]+ \S+)(?: in [\w-]+)?: operation error [\w ]+: (?:Delete|Terminate|Release|Remove|Detach|Revoke|Change|List)\w+,`+
				`.*\b(?P<name>AccessDenied(?:Exception)?|UnauthorizedOperation|OperationNotPermitted|InvalidSnapshot\.InUse)\b`),
			on(": deleting ", `(?:^\s*|  )(?P<item>(?:bucket|store-entry) \S+)(?: in [\w-]+)?: deleting .*api error (?P<name>AccessDenied)`),
			on("' permission", `(?:^\s*|  )(?P<item>[a-z-]+ \S+)(?: in [\w-]+)?: googleapi: Error 403: Required '(?P<name>[\w.]+)' permission`),
		},
		summary: "The cloud refused to delete {items} ({names}).",
		next:    "Grant the permission or lift the protection, and run --down with the cluster's --cluster-name. sweep.json, or after Up another sweep-*.json, lists what remains.",
	},
	permissionDenied,
	{
		id: "permission-denied", blame: Harness, lasts: untilPass,
		patterns: []pattern{on(" does not have ", `(?:\(gcloud\.[\w.-]+\)|AccessDeniedException).*?(?P<key>[\w.-]+@[\w.-]+\w)\]? does not have (?:(?P<item>storage\.[\w.]+) access|permission)`)},
		summary:  "Google denies {key} the upload or download[ ({items})].",
		next:     "Grant that account access to the bucket, or name another in --stage-location.",
	},
	{
		id: "image-pull", blame: Harness, lasts: untilPass,
		patterns: []pattern{on("Error response from daemon: ", `Error response from daemon: (?P<key>(?:pull access denied|manifest for|toomanyrequests|Head "|Get ").*\S)`)},
		summary:  "The job cannot pull an image: {key}.",
		next:     "Check the image's name and tag, and the job's login to its registry.",
	},
	{
		id: "delete-hindered", blame: Cloud,
		patterns: []pattern{on("from deleting it", `but the cloud kept (?P<item>\w+) from deleting it: (?P<key>.*\S)`)},
		summary:  "Nothing of the cluster is left, but the cloud kept {items} from deleting it: {key}.",
		next:     "The sweeper has deleted the cluster, so kops' deletion was not tested. Run the job again.",
	},
	{
		id: "delete-failed", blame: Cluster,
		// The pattern keeps kops' words from being taken for the deployer's own failure.
		patterns: []pattern{on("failed to delete it", `but (?P<item>\w+) failed to delete it: (?P<key>.*\S)`)},
		summary:  "Nothing of the cluster is left, but {items} failed to delete it: {key}.",
		next:     "kops.log or terraform.log has its output, and sweep.json lists what the sweeper deleted in its place. Unless a test left what kops could not see, look at the latest changes to kops.",
	},
	{
		id: "listing-failed", blame: Cloud, lasts: untilPass,
		patterns: []pattern{on("has in the account: ", `cannot tell what (?P<key>\S+) has in the account: (?:listing|reading|searching) (?P<item>[\w-]+)`)},
		summary:  "What {key} has in the account could not be listed ({items}), so the cluster may still be running.",
		next:     "Run --down again. The state and the run record were kept for it.",
	},
	{
		id: "deletion-blocked", typedAs: failure.NetworkInUse, blame: Cloud,
		summary: "The cluster's network could not be deleted, because of the {items}: {names}.",
		next:    "Delete that resource, or the one that made it, and run --down with the cluster's --cluster-name. sweep.json lists all such resources under kept.",
	},
	deletionBlocked, deletionFailing,
	throttling,
	{
		// kops drops the error of the read, and parses what it did not get.
		id: "state-store-unreadable", blame: Cloud,
		patterns: []pattern{on("parsing secret from", `parsing secret from "(?P<key>\w+://[^/"]+)[^"]*": unexpected end of JSON input`)},
		summary:  "kops could not read one of its secrets from {key}, and does not say why.",
		next:     "Run again: the store was most likely throttled or out of reach. If it repeats, check that the credentials may read the store.",
	},
	{
		id: "task-failing", blame: Unknown,
		summary: "kops could not update {key}: {names}.",
		next:    "kops.log has each try. If the cloud denied the call, grant the permission, and run the upgrade again.",
	},
	cloudError, taskFailing, errorRepeats,
	{
		id: "upgrade-timeout", blame: Unknown, rank: limit,
		summary: "The upgrade ran into its time limit of {key}.",
		next:    "The error says how far it had come. If it was still making progress, raise --upgrade-timeout.",
	},
	{
		id: "not-ready-in-time", blame: Cluster, rank: limit, lasts: untilPass,
		patterns: []pattern{
			on("wait time exceeded during validation", `wait time exceeded during validation`),
			on("did not validate within", `did not validate within (?:a duration of )?"?(?P<item>\d[\dhms.]*[hms])`),
			on("is not ready: gave up", `the cluster is not ready: gave up after (?P<item>[\dhms.]+)`),
		},
		summary: "The cluster did not become ready in time[ ({items})].",
		next:    "If it was still making progress, raise --validation-wait, or for a rolling update its --validation-timeout.",
	},
	{
		id: "command-failed", blame: Test,
		summary: "The command {key}.",
		next:    "The error has the end of its standard output and standard error.",
	},
}
