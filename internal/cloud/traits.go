package cloud

import (
	"regexp"
	"strings"
	"time"
)

// Traits are the constant facts in which clouds differ.
type Traits struct {
	// SSHUser is the login, where the image does not decide it.
	SSHUser string
	// KeyPrefix starts the variables PREFIX_SSH_PRIVATE_KEY_FILE and PREFIX_SSH_PUBLIC_KEY_FILE.
	KeyPrefix string
	// Zone, if set, matches the names of zones and not those of regions. ExampleZone is one of them.
	Zone        *regexp.Regexp
	ExampleZone string
	// RegionalID, if set, matches the ID of a resource that exists in only one region.
	RegionalID *regexp.Regexp
	// RegionSetting says where a person configures a region.
	RegionSetting string
	// MaxZones is the most zones that a run picks to spread its control plane over. Zero means one.
	MaxZones int
	// DeletePause is how often kops retries a deletion that is blocked. Zero means the default.
	DeletePause time.Duration
	// HasProjects is set if a cluster lives in a project, which the job names or leases from Boskos.
	HasProjects bool
	// AccountFlag, if set, is the flag of `kops create cluster` that chooses the account.
	AccountFlag string
	// SharedByName are the flags that name a resource to share. With the cluster's own name, it would pass for kops' own.
	SharedByName []string
	// HidesDeletion is set if a machine that is being deleted looks like any other.
	HidesDeletion bool
	// ProvesAtUp is set if Up must record which resources are the cluster's, because some can have no tags of the run.
	ProvesAtUp bool
	// HasScaleSets is set if instance groups are scale sets, whose machines only a newer kops replaces.
	HasScaleSets bool
	// NodesReadGS is set if machines can fetch gs:// URLs with their own credentials.
	NodesReadGS bool
	// TemplatesGetRegion is set if upstream's deployer passes the region to cluster templates.
	TemplatesGetRegion bool

	Names  NameRules
	Labels LabelRules
}

// NameRules say what a cluster may be called.
type NameRules struct {
	Max int
	// MaxDefault, if set, is a lower limit for the default name.
	MaxDefault int
	// Truncate is set if upstream's deployer cuts a default name that is too long. Otherwise its end is replaced with a hash.
	Truncate bool
	// Domain, if set, returns the domain of the default name, which is otherwise k8s.local. Its arguments are
	// KOPS_DNS_DOMAIN and whether the job allows DNS records.
	Domain func(configured string, allowsDNS bool) string
}

// LabelRules say how a cluster's cloud labels are written.
type LabelRules struct {
	// Job is the label in which upstream's deployer names the job.
	Job string
	// Created, if set, is a label that gets the time of creation, for the account's own clean-up.
	Created string
	// Invalid matches the characters that a value may not hold, and Max is its greatest length.
	Invalid   *regexp.Regexp
	Max       int
	LowerCase bool
}

// InvalidInKopsLabel is for clouds whose own rules are looser than those of kops' --cloud-labels.
var InvalidInKopsLabel = regexp.MustCompile(`[^\w.:/+@-]`)

// Value makes text valid as a label's value.
func (l LabelRules) Value(text string) string {
	if l.LowerCase {
		text = strings.ToLower(text)
	}
	text = l.Invalid.ReplaceAllString(text, "-")
	return text[:min(len(text), l.Max)]
}
