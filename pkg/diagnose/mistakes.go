package diagnose

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/events"
)

// mistakeRules are for what the job itself got wrong. Their next step names the flag or variable to change.
var mistakeRules = []*rule{
	invalidSpec,
	{
		id: "cloud-setting", blame: Harness,
		patterns: []pattern{on("is feature-gated", `(?P<key>export KOPS_FEATURE_FLAGS=\w+)`)},
		summary:  "A setting for the cloud is missing or wrong: {key}.",
		next:     "docs/azure-digitalocean.md has the variables that a job needs.",
	},
	{
		id: "upgrade-empty", blame: Harness,
		summary: "The job asks for an upgrade, and {key} is empty.",
		next:    "Check the command or the variable that gives its value. A call that should not upgrade must leave the flag out.",
	},
	{
		id: "kops-too-old", blame: Harness,
		patterns: []pattern{on("kops upgrade is required", `kops upgrade is required`), on("is not yet supported", `version of [Kk]ubernetes is not yet supported`)},
		summary:  "The job's kops is too old for its Kubernetes or its channel.",
		next:     "Raise --kops-version, or lower --kubernetes-version.",
	},
}

var (
	badFlag = &rule{
		id: "bad-flag", blame: Harness, lasts: untilPass,
		summary: "{key} refuses its command line: {says}.",
	}
	invalidSpec = &rule{
		id: "invalid-spec", blame: Harness, lasts: untilPass,
		patterns: []pattern{on(" not found in *", `field (?P<key>\S+) not found in \*\w+`)},
		next:     "Correct or remove that field in --set in --create-args, or in the instance groups' overrides.",
		summary:  "The job asks for something that is not valid[ ({key})][, for {about}][: {says}].",
	}
)

// flagsOf maps a program, or the start of its command line, to the place in a job that holds its flags.
var flagsOf = [][2]string{
	{"kops create", "--create-args"},
	{"kops rolling-update", "--rolling-update-args"},
	{"e2e.test", "the tester's --test-args"},
	{"ginkgo", "the tester's --ginkgo-args"},
	{"kubetest2-tester", "the tester's arguments, after --"},
	{"kubetest2", "the job's arguments, before --"},
}

func judgeFlag(e events.Event, c events.Cause) match {
	if isComponent(e) || c.Shape == events.FeatureGate {
		what := "the flag "
		if c.Shape == events.FeatureGate {
			what = "the feature gate "
		}
		e.Code = events.Component
		return match{rule: componentConfig, key: who(e), item: what + c.Subject, says: c.Message}
	}
	place := "the job's command line"
	for _, entry := range flagsOf {
		if strings.HasPrefix(e.Program, entry[0]) {
			place = entry[1]
			break
		}
	}
	return match{
		rule: badFlag, key: who(e), says: c.Message, variant: c.Subject,
		next: "Correct or remove " + quote(c.Subject, 0) + " in " + place + ". A newer or older version of the program may have had it.",
	}
}

// settings map the words of an error to the flag that sets the value. The first that matches decides.
var settings = []struct {
	words *regexp.Regexp
	flag  string
}{
	{regexp.MustCompile(`(?i)architecture`), "--image, --node-size or --control-plane-size in --create-args, so that they have one architecture"},
	{regexp.MustCompile(`(?i)machine ?type|instance ?type|\bsize\b`), "--node-size or --control-plane-size in --create-args"},
	{regexp.MustCompile(`(?i)\bimages?\b|\bami`), "--image in --create-args, or name --zones of a region that has the image"},
	{regexp.MustCompile(`(?i)kubernetesVersion`), "--kubernetes-version"},
	{regexp.MustCompile(`(?i)serviceAccountIssuerDiscovery`), "KOPS_DISCOVERY_STORE, or --discovery-store in --create-args"},
	{regexp.MustCompile(`(?i)sshAccess|\.api\.access|kubernetesAPIAccess`), "--admin-access"},
	{regexp.MustCompile(`(?i)(?:objectMeta|metadata)\.name`), "--cluster-name"},
	{regexp.MustCompile(`(?i)\bzones?\b|location`), "--zones in --create-args"},
}

// changeIn is the next step for a value that was refused. path is the field's, if the error names one.
func changeIn(text, path string) string {
	for _, setting := range settings {
		if setting.words.MatchString(text) {
			return "Change " + setting.flag + "."
		}
	}
	if _, field, found := strings.Cut(path, "spec."); found {
		return "Change spec." + quote(field, 0) + ", with --set in --create-args or in the file of --template-path."
	}
	return "Change that value in --create-args, or in the file of --template-path."
}

// refusedObject is how kubectl words the API server's answer.
var refusedObject = regexp.MustCompile(`The (\w+ "[^"]+") is invalid: `)

// judgeField blames the job, unless a program in the cluster wrote the object.
func judgeField(e events.Event, c events.Cause) (match, bool) {
	if isComponent(e) || e.Outcome == events.Logged {
		return match{}, false
	}
	if object := refusedObject.FindStringSubmatch(e.Line.Text); object != nil && !strings.HasPrefix(object[1], "Cluster ") && !strings.HasPrefix(object[1], "InstanceGroup ") {
		m := match{rule: addonRefused, key: object[1], says: c.Subject + ": " + c.Code + ": " + c.Message}
		if strings.HasPrefix(e.Program, "kubectl") { // The job's script ran it, and not kops.
			m.blame = Harness
		}
		return m, true
	}
	about := cmp.Or(c.Subject, c.Message)
	if strings.Contains(c.Message, "architecture") {
		about += " architecture"
	}
	return match{rule: invalidSpec, key: c.Subject, says: strings.TrimSuffix(c.Code+": "+c.Message, ": "), next: changeIn(about, c.Subject)}, true
}

// storeSetting names the setting of the bucket that an error is about.
func storeSetting(message string) string {
	switch {
	case strings.Contains(message, "cluster configuration") || strings.Contains(message, "state store"):
		return "KOPS_STATE_STORE"
	case strings.Contains(message, "complete spec"):
		return "KOPS_DISCOVERY_STORE, or --discovery-store in --create-args"
	}
	return "KOPS_STATE_STORE or KOPS_DISCOVERY_STORE"
}
