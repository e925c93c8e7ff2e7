package diagnose

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
)

// genericRules are for errors that no table knows.
var genericRules = []*rule{
	programFailed, unknownFailure, unknownError, timedOut, exited, makeFailed,
	{
		id: "unknown", blame: Unknown, rank: noise, lasts: untilPass, generic: true,
		// The dump and the deletion print these when there is no cluster, and a kubelet until the API server is up.
		patterns: []pattern{
			on(`Cluster.kops.k8s.io "`, `(?P<key>Cluster.kops.k8s.io "[^"]*" not found)`),
			on("cluster not found", `(?P<key>cluster not found)`),
			on("could not dump node", `(?P<key>could not dump node)`),
			on("error dumping node", `(?P<key>error dumping node)`),
			on("Dumping cluster logs", `(?P<key>Dumping cluster logs .* failed)`),
			on(`node "`, `(?P<key>node "[^"]*" not found)`),
		},
		summary: "The log shows only an error that healthy runs print too: {key}.",
		next:    "Give the whole log, or the run's artifacts.",
	},
}

var (
	programFailed = &rule{
		id: "program-failed", blame: Unknown, lasts: untilPass, generic: true,
		summary: "{key} failed: {says}.",
	}
	unknownFailure = &rule{
		id: "unknown", blame: Unknown, lasts: untilPass, generic: true,
		summary: "{key} failed: {says}.",
	}
	unknownError = &rule{
		id: "unknown", blame: Unknown, lasts: untilPass, generic: true,
		summary: "{key} logs an error, and may have gone on: {says}.",
	}
	timedOut = &rule{
		id: "unknown", blame: Unknown, rank: limit, lasts: untilPass, generic: true,
		summary: "{key} ran out of time: {says}.",
		next:    "Look above for what it was waiting for.",
	}
	exited = &rule{
		id: "unknown", blame: Unknown, rank: wrapper, lasts: untilPass, generic: true,
		summary: "The log shows that a program failed, and not why: {says}.",
		next:    "Look for that program's own output, above or among the artifacts.",
	}
	makeFailed = &rule{
		id: "build-failed", blame: Unknown, rank: wrapper, lasts: untilPass, generic: true,
		summary: "make could not build {key}[ (status {names})][: {says}].",
		next:    "If that is not the cause, it is further up in the output.",
	}
)

// reasons map the last link of an error to its blame and next step. The first that matches decides.
// Any program may say "already exists" or "invalid", so a row that blames the job needs one speaker's own wording.
var reasons = []struct {
	is    *regexp.Regexp
	blame Blame
	next  string
}{
	{regexp.MustCompile(`no such host|server misbehaving|Could not resolve host`), Unknown, "Check the host's name, and that its DNS zone is delegated."},
	{regexp.MustCompile(`x509: |certificate`), Unknown, "Check that the certificate is current, is for that name, and comes from the authority that the client trusts."},
	{unreachable, Unknown, "Check that the server is up, and that routes and firewalls let this machine reach it."},
	{regexp.MustCompile(`\b50[0234]\b`), Unknown, "The server had an error of its own. Run again."},
	{regexp.MustCompile(`permission denied|no such file or directory|is a directory`), Harness, "Check the file's path and its permissions."},
	{regexp.MustCompile(`(?:^|: )Unauthorized$|must be logged in`), Harness, "Export a new kubeconfig, with kops export kubeconfig --admin."},
	{regexp.MustCompile(`is forbidden: User`), Harness, "Give that user a role that allows it, or use another kubeconfig."},
	{regexp.MustCompile(`from server \(NotFound\)|\b[a-z]+s(?:\.[a-z0-9.]+)? (?:"[^"]+" )?(?:is forbidden: |already exists$)|field is immutable`), Harness,
		"The API server refuses that request. Correct the object, or what the script does before it."},
	{regexp.MustCompile(`no matches for kind`), Harness, "Correct the manifest's apiVersion, or install its CustomResourceDefinition first."},
	{regexp.MustCompile(`(?:^|\D)404(?:\D|$)`), Harness, "Check the URL, and that the version it names was published."},
	{regexp.MustCompile(`yaml: |YAML|parsing file.*unmarshal`), Harness, "Correct the file, which for a cluster is that of --template-path."},
	{regexp.MustCompile(`^--[a-z][\w-]*[:= ]`), Harness, "Correct that flag in the job's arguments."},
	{regexp.MustCompile(`is required|must (?:be )?(?:set|specif)|must specify|not (?:a )?valid|not supported|^` + refused + `|` + refused + `[\w /-]*:? "`), Harness,
		"Correct that in the job's arguments, most likely in --create-args."},
}

// refused starts the words about a bad value. They are the whole message, or they quote the value.
const refused = `(?i:invalid|unknown|unsupported) `

// verdict is a last error that only sums up the lines before it.
var verdict = regexp.MustCompile(`(?i)^(?:\d+ \w+ (?:have )?failed|validation failed(?:: cluster not yet healthy)?\W*$)`)

// judgeMessage words an error whose cause has no table. It names the subject and quotes the message.
func judgeMessage(e events.Event, c events.Cause) match {
	m := match{key: who(e), about: aboutOf(e), says: c.Message}
	if c.Shape == events.Field {
		m.says = e.Message
	}
	m.variant = withoutIDs(m.says, m.about)
	if machine, ok := judgeOnMachine(e, m); ok {
		return machine
	}
	switch {
	case e.Shape == events.Task:
		m.rule, m.key = taskFailing, cmp.Or(e.Program, "kops")
	case e.Shape == events.Terraform:
		m.rule = terraformFailed
	case e.Shape == events.Deletion && e.Code == events.HasDependencies:
		return match{rule: deletionBlocked, item: e.Subject, says: "still has dependencies"}
	case e.Shape == events.Deletion:
		m.rule = deletionFailing
	case e.Outcome == events.Logged:
		m.rule = unknownError
	case c.Shape == events.ExitStatus || verdict.MatchString(m.says):
		m.rule = exited
	case c.Shape == events.Timeout:
		m.rule = timedOut
	default:
		m.rule = unknownFailure
	}
	return m
}

// advise refines a finding that only quotes an error, by the words at the error's end.
func advise(f Finding, says string) Finding {
	for _, reason := range reasons {
		// The words of a mistake in the job also occur in the errors of kops' own work.
		if reason.blame == Harness && f.Rule != unknownFailure.id && f.Rule != validationFailed.id || !reason.is.MatchString(says) {
			continue
		}
		f.Next = reason.next
		if f.Rule == unknownFailure.id {
			f.Rule, f.Blame = programFailed.id, reason.blame
		}
		break
	}
	return f
}

var unreachable = regexp.MustCompile(`i/o timeout|connection refused|connection reset|no route to host|network is unreachable|handshake timeout`)

// IsTransient reports whether an error's message shows that a cloud was throttling, down or out of reach, so
// that another try may succeed.
func IsTransient(message string) bool {
	return unreachable.MatchString(message) || shows(message, throttling.id, cloudOutage.id, "state-store-unreadable")
}

// IsDenial reports whether an error's message shows that a cloud refused the caller, and not the request.
func IsDenial(message string) bool { return shows(message, callDenied.id, credentials.id) }

// shows reports whether an error's message gives a finding of one of the rules.
func shows(message string, ids ...string) bool {
	s := newScanner("")
	s.text("Error: " + message)
	return slices.ContainsFunc(s.ranked(byPriority), func(g *group) bool { return slices.Contains(ids, g.rule.id) })
}
