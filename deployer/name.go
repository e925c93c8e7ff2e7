package deployer

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
)

const (
	defaultDomain = "tests-kops-aws.k8s.io"
	localDomain   = "k8s.local"
	maxDNSLabel   = 63
	// maxJobInName is where upstream cuts the job's name.
	maxJobInName = 79
)

var (
	notInName = regexp.MustCompile(`[^a-z0-9.-]+`)
	validName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$`)
)

// defaultName is upstream's name for the job wherever that is valid. Where it
// would break a limit of DNS or of the cloud, its end gives way to a hash.
func (p *plan) defaultName() string {
	job := strings.TrimPrefix(cmp.Or(p.key.Job, p.env.Get("USER", "LOGNAME"), "local"), "pull-")
	job = notInName.ReplaceAllString(strings.ToLower(job), "-")
	prefix := "e2e-"
	if p.key.Pull != "" {
		prefix = "pr" + p.key.Pull + "-"
	}
	head, whole := prefix+job[:min(len(job), maxJobInName)], prefix+job

	domain := strings.ToLower(strings.Trim(cmp.Or(p.env.Get("KOPS_DNS_DOMAIN"), defaultDomain), "."))
	suffix := "." + localDomain
	switch {
	case p.cloudName == "aws" && !strings.EqualFold(p.create.Value("dns"), "none"),
		p.cloudName == "azure" && awsx.Beneath(domain, localDomain):
		suffix = "." + domain
	case p.cloudName == "azure":
		suffix = ""
	}
	room := p.traits.MaxName - len(suffix)
	if p.cloudName == "gce" {
		head = head[:min(len(head), room)] // Upstream cuts here too.
	}
	if len(head) > room || longestLabel(head) > maxDNSLabel || !validName.MatchString(head) {
		head = shorten(whole, min(room, maxDNSLabel))
	}
	return head + suffix
}

func longestLabel(name string) (longest int) {
	for label := range strings.SplitSeq(name, ".") {
		longest = max(longest, len(label))
	}
	return longest
}

// shorten returns one DNS label of at most limit characters that stands for name.
func shorten(name string, limit int) string {
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))[:6]
	kept := name[:max(0, min(len(name), limit-len(hash)-1))]
	return strings.TrimLeft(strings.TrimRight(strings.ReplaceAll(kept, ".", "-"), "-")+"-"+hash, "-")
}

func (p *plan) chooseName(earlier record.Record, problems *flagx.Problems) {
	p.name = cmp.Or(p.create.Value("name"), p.ClusterName)
	p.named = p.name != ""
	source := "--cluster-name"
	switch {
	case p.named:
	case earlier.Cluster != "" && !p.up:
		p.name, p.named = earlier.Cluster, earlier.Named
	default:
		p.name, source = p.defaultName(), "KOPS_DNS_DOMAIN"
		if p.env.Get("JOB_TYPE") == "presubmit" && p.key.Pull == "" {
			problems.Addf("JOB_TYPE is presubmit, so PULL_NUMBER must be set, or --cluster-name given")
		}
	}
	if !validName.MatchString(p.name) || len(p.name) > p.traits.MaxName {
		problems.Addf("%s: %q is no cluster name: use at most %d lower-case letters, digits, dashes and dots", source, p.name, p.traits.MaxName)
	}
}
