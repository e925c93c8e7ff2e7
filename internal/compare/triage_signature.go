package compare

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

// randomLetter is the alphabet of the suffixes that Kubernetes generates, which has no vowels.
const randomLetter = `[bcdfghjklmnpqrstvwxz2456789]`

// perRun lists what differs between two runs with one cause. The text is in lower case, and earlier entries apply first.
var perRun = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b`), "ID"},
	{regexp.MustCompile(`\b((?:request|host) ?id[:=] ?)[^\s,]+`), "${1}ID"},
	{regexp.MustCompile(`\b[iwef]\d{4} [\d:.]{8,} +\d+ |(?:\b\d{4}[-/]\d\d[-/]\d\d[t ]|\b)\d\d:\d\d:\d\d(?:\.\d+)?(?:z|[+-]\d\d:?\d\d)?`), "TIME "},
	{regexp.MustCompile(`\bi-[0-9a-f]{8,17}\b`), "MACHINE"},
	// An AMI's ID names an image, so it is not here.
	{regexp.MustCompile(`\b(vol|sg|sgr|subnet|vpc|eni|igw|eigw|nat|rtb|lt|dopt|acl|eipalloc|snap|key)-[0-9a-f]{8,17}\b`), "$1-ID"},
	{regexp.MustCompile(`\b(?:e2e|pr\d+)-[\w-]*(?:(?:\.[\w-]+)+\.[a-z]{2,}|-k8s-local)\b|\b[\w-]+\.k8s\.local\b`), "CLUSTER"},
	{regexp.MustCompile(`\bapi\.CLUSTER|[\w.-]+\.elb\.(?:[\w-]+\.)?amazonaws\.com\b`), "ADDRESS"},
	{regexp.MustCompile(`\bip-\d+-\d+-\d+-\d+(?:\.[\w.-]+\.internal)?`), "MACHINE"},
	{regexp.MustCompile(`\b(?:nodes-|(control-plane-|master-))[a-z]+(?:-[a-z]+)*\d*-[a-z]?\d*[a-z]?(?:-[a-z0-9]{4})?\b`), "${1}MACHINE"},
	{regexp.MustCompile(`(-(?:state|discovery|staging))-[0-9a-f]{4}[\w-]*`), "$1-ID"},
	{regexp.MustCompile(`\b(boskos(?:-[a-z]+)*)-\d+\b`), "$1-ID"},
	{regexp.MustCompile(`(?:-` + randomLetter + `{6,10})?-` + randomLetter + `{5}([^\w:-]|: |$)`), "-ID$1"},
	// A port below the ephemeral range tells which service it is.
	{regexp.MustCompile(`(\.\d+|\]):[3-6]\d{4}\b`), "$1"},
	{regexp.MustCompile(`\b\d{1,3}(?:\.\d{1,3}){3}\b`), "ADDRESS"},
	{regexp.MustCompile(`(^|[\s(=])(?:\d+(?:\.\d+)?(?:h|ms|m|s|µs|ns))+\b`), "${1}TIME"},
	// Builds, accounts and temporary files have long numbers. The date in an image's name has eight digits.
	{regexp.MustCompile(`((?:^|\W)[a-z_]*)\d{9,}\b`), "${1}ID"},
}

var (
	ipv6Like = regexp.MustCompile(`\[?[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*[0-9a-f]\]?`)
	word     = regexp.MustCompile(`[^\s,;()\[\]{}"']+`)
	count    = regexp.MustCompile(`^\d+(?:[./]\d+)?%?$`)
	// A number is a code, and not a count, if it follows one of these words or reads like an HTTP error.
	beforeCode = regexp.MustCompile(`^(?:status|code|statuscode|error|http|exit|signal|port|version|kubernetes|kops)$`)
	httpError  = regexp.MustCompile(`^(?:40\d|429|50[0-4])$`)
	// grammar are the words that change with the length of a list.
	grammar = []string{"", "a", "an", "and", "more", "is", "are", "has", "have", "was", "were", "it", "its", "they", "their", "them"}
)

// signature is equal for two findings with one cause. It holds a set of words, so the length and the order of a list do
// not count. It has the subjects too, because a summary names only the first few.
func signature(f diagnose.Finding, cluster string) string {
	if f.Rule == "tests-failed" && len(f.Subjects) > 0 {
		// A test's name is the same in every run, numbers and all.
		return strings.Join(append([]string{f.Rule}, slices.Sorted(slices.Values(f.Subjects))...), "\n")
	}
	var words []string
	for _, text := range append([]string{f.Summary}, f.Subjects...) {
		words = append(words, stableWords(withoutPerRun(text, cluster))...)
	}
	slices.Sort(words)
	return f.Rule + "\n" + strings.Join(slices.Compact(words), " ")
}

func withoutPerRun(text, cluster string) string {
	text = strings.ToLower(text)
	if strings.Contains(cluster, ".") {
		text = strings.NewReplacer(cluster, "CLUSTER", strings.ReplaceAll(cluster, ".", "-"), "CLUSTER").Replace(text)
	}
	for _, token := range perRun {
		text = token.pattern.ReplaceAllString(text, token.with)
	}
	return ipv6Like.ReplaceAllStringFunc(text, func(match string) string {
		if _, err := netip.ParseAddr(strings.Trim(match, "[]")); err != nil {
			return match
		}
		return "ADDRESS"
	})
}

// stableWords drops counts, and the s of plurals and verbs.
func stableWords(text string) (words []string) {
	previous := ""
	for _, w := range word.FindAllString(text, -1) {
		w = strings.TrimRight(w, ".:")
		isCount := count.MatchString(w) && !beforeCode.MatchString(previous) && !httpError.MatchString(w)
		previous = w
		if isCount || slices.Contains(grammar, w) {
			continue
		}
		// A name such as a permission keeps its ending.
		if !strings.ContainsAny(w, ".:/-") {
			w = strings.TrimSuffix(w, "s")
		}
		words = append(words, w)
	}
	return words
}
