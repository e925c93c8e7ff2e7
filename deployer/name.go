package deployer

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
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
