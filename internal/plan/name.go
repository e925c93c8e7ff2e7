package plan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

const (
	defaultDomain = "tests-kops-aws.k8s.io"
	maxDNSLabel   = 63
	// maxJobInName is the length to which upstream truncates the job's name.
	maxJobInName = 79
)

var (
	notInName = regexp.MustCompile(`[^a-z0-9.-]+`)
	validName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$`)
)

// Domain is KOPS_DNS_DOMAIN, or its default.
func (p *Plan) Domain() string {
	return strings.ToLower(strings.Trim(cmp.Or(p.Environ.Get("KOPS_DNS_DOMAIN"), defaultDomain), "."))
}

// DefaultName is the name of a cluster for which the job gives none.
func (p *Plan) DefaultName() string {
	if domain := p.Traits.Names.Domain; domain != nil {
		return p.DefaultNameIn(domain(p.Domain(), !p.RefusesDNS))
	}
	return p.DefaultNameIn(kops.LocalDomain)
}

// UsualNames are the default names that an Up with this call's environment could have chosen.
func (p *Plan) UsualNames() []string {
	return []string{p.DefaultNameIn(kops.LocalDomain), p.DefaultNameIn(p.Domain())}
}

// DefaultNameIn is upstream's name for the job wherever that is valid. Where it
// would break a limit of DNS or of the cloud, a hash replaces its end.
func (p *Plan) DefaultNameIn(domain string) string {
	job := strings.TrimPrefix(cmp.Or(p.Key.Job, p.Environ.Get("USER", "LOGNAME"), "local"), "pull-")
	job = notInName.ReplaceAllString(strings.ToLower(job), "-")
	prefix := "e2e-"
	if p.Key.Pull != "" && p.Environ.Get("JOB_TYPE") == "presubmit" {
		prefix = "pr" + p.Key.Pull + "-"
	}
	head, whole := prefix+job[:min(len(job), maxJobInName)], prefix+job

	suffix := strings.TrimSuffix("."+domain, ".")
	room := cmp.Or(p.Traits.Names.MaxDefault, p.Traits.Names.Max) - len(suffix)
	if p.Traits.Names.Truncate {
		head = head[:min(len(head), room)]
	}
	if len(head) > room || longestLabel(head) > maxDNSLabel || !validName.MatchString(head) {
		head = shorten(whole, min(room, maxDNSLabel))
	}
	return head + suffix
}

// IsValidName reports whether name is a valid DNS name in lower case.
func IsValidName(name string) bool { return validName.MatchString(name) }

func longestLabel(name string) (longest int) {
	for label := range strings.SplitSeq(name, ".") {
		longest = max(longest, len(label))
	}
	return longest
}

// shorten returns one DNS label of at most limit characters that is unique to name.
func shorten(name string, limit int) string {
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))[:6]
	kept := name[:max(0, min(len(name), limit-len(hash)-1))]
	return strings.TrimLeft(strings.TrimRight(strings.ReplaceAll(kept, ".", "-"), "-")+"-"+hash, "-")
}

func chooseName(p *Plan, earlier record.Record, problems *flagx.Problems) {
	p.Name = cmp.Or(p.Create.Value("name"), p.ClusterName)
	p.Named = p.Name != "" && !p.GuessedName
	if p.Force && !p.Named {
		problems.Addf("--force needs --cluster-name, so that it applies to no other cluster than you mean")
	}
	source := "--cluster-name"
	switch {
	case p.Name != "":
	case earlier.Cluster != "" && !p.Up:
		p.Name = earlier.Cluster
	default:
		p.Name, source = p.DefaultName(), "KOPS_DNS_DOMAIN"
		if p.Environ.Get("JOB_TYPE") == "presubmit" && p.Key.Pull == "" {
			problems.Addf("JOB_TYPE is presubmit, so PULL_NUMBER must be set, or --cluster-name given")
		}
	}
	if !validName.MatchString(p.Name) || len(p.Name) > p.Traits.Names.Max {
		problems.Addf("%s: %q is no cluster name: use at most %d lower-case letters, digits, dashes and dots", source, p.Name, p.Traits.Names.Max)
	}
}
