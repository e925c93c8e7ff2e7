package gce

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

const (
	// maxAccountID bounds the part of a service account's email before the @.
	maxAccountID = 30
	// minSuffix is the shortest that kops cuts a cluster's name to.
	minSuffix = 10
	// routePrefix is how much of the cluster's name starts that of a node's route.
	routePrefix = 26
	// roleInTag stands between the cluster's name and the role in a network tag.
	roleInTag = "-k8s-io-role-"
)

// names derives the names that kops gives to one cluster's resources. It is the cluster's name with dashes for dots.
type names string

func namesOf(cluster string) names { return names(kops.Dashed(cluster)) }

func (n names) network() string { return kops.FitName(string(n), kops.MaxGCEName) }

// suffixed is PREFIX-CLUSTER, with the cluster's name cut and hashed to fit.
func (n names) suffixed(prefix string, limit int) string {
	return prefix + "-" + kops.FitName(string(n), limit-len(prefix)-1)
}

// prefixOf returns the prefix from which kops would make name, or "". That alone proves nothing: a cluster
// named x-NAME gives its resources such names too.
func (n names) prefixOf(name string) string {
	for i, c := range name[:min(len(name), kops.MaxGCEName-minSuffix)] {
		if c == '-' && i > 0 && n.suffixed(name[:i], kops.MaxGCEName) == name {
			return name[:i]
		}
	}
	return ""
}

// isOwnTag reports whether kops would give this cluster's machines the network tag, whatever role it names.
func (n names) isOwnTag(tag string) bool {
	at := strings.LastIndex(tag, roleInTag)
	if at < 0 || len(tag[at:]) >= kops.MaxGCEName-kops.NameHashLength {
		return false
	}
	return tag == kops.GCETag(string(n), tag[at+len(roleInTag):])
}

// areOwnTags reports whether there are tags, and all of them are this cluster's.
func (n names) areOwnTags(tags []string) bool {
	return len(tags) > 0 && !slices.ContainsFunc(tags, func(tag string) bool { return !n.isOwnTag(tag) })
}

func (n names) serviceAccounts(project string) (emails []string) {
	// A project in a domain, such as example.com:p, has accounts at p.example.com.
	if domain, id, scoped := strings.Cut(project, ":"); scoped {
		project = id + "." + domain
	}
	for _, role := range []string{"control-plane", "node", "bastion"} {
		emails = append(emails, n.suffixed(role, maxAccountID)+"@"+project+".iam.gserviceaccount.com")
	}
	return emails
}

var uuid = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// isRoute reports whether name is that of a node's route, and whether it holds all of the cluster's name.
func (n names) isRoute(name string) (matches, whole bool) {
	rest, ok := strings.CutPrefix(name, string(n[:min(len(n), routePrefix)])+"-")
	return ok && uuid.MatchString(rest), len(n) < routePrefix
}
