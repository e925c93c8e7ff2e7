package diagnose

import "regexp"

var disk = &rule{
	id: "disk", blame: Harness, lasts: untilPass,
	patterns: []pattern{on("no space left on device", `(?P<key>no space left on device)`), on("read-only file system", `(?P<key>read-only file system)`)},
	summary:  "A file could not be written: {key}.",
	next:     "Free the disk, or point --artifacts, --rundir, XDG_STATE_HOME and KUBECONFIG at one that can be written.",
}

// unwritablePath matches an error that names the setting of a path before the reason.
var unwritablePath = regexp.MustCompile(`(KUBECONFIG|XDG_STATE_HOME|XDG_CACHE_HOME|--artifacts|--rundir|--env-file)(?::| to ).*` +
	`(?:read-only file system|permission denied|no space left on device)`)

// adviseOnPath returns the next step for a line that says which setting to change, or "".
func adviseOnPath(r *rule, line string) string {
	if r != disk && r != unknownFailure {
		return ""
	}
	m := unwritablePath.FindStringSubmatch(line)
	if m == nil {
		return ""
	}
	return "Point " + m[1] + " at a path that can be written, or make the present one writable."
}
