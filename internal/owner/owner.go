// Package owner defines the cloud tags that say which run made a cluster.
// They outlive releases: their keys and formats must never change.
package owner

import (
	"strings"
	"time"
)

// The keys and the time format are valid as labels on every cloud.
const (
	runTag     = "kubetest2-kops-run"
	jobTag     = "kubetest2-kops-job"
	pullTag    = "kubetest2-kops-pull"
	bucketsTag = "kubetest2-kops-buckets"
	createdTag = "kubetest2-kops-created"
	expiresTag = "kubetest2-kops-expires"
	// KeepTag, with any value but "false", protects a cluster from all but its own Down.
	KeepTag    = "kubetest2-kops-keep"
	timeFormat = "20060102t150405z"

	// UpstreamJobTag is where upstream's deployer names the job on AWS.
	UpstreamJobTag = "prow.k8s.io/job"
)

// BucketPrefix starts the name of every S3 bucket that a run makes.
const BucketPrefix = "k8s-infra-kops-"

// A Stamp identifies one run of Up.
type Stamp struct {
	Run  string `json:"run"`
	Job  string `json:"job,omitempty"`
	Pull string `json:"pull,omitempty"`
	// Buckets ends the names of the run's buckets.
	Buckets string    `json:"buckets,omitempty"`
	Created time.Time `json:"created,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
}

// StateBucket is the name of the run's own state store on AWS.
func (s Stamp) StateBucket() string { return BucketPrefix + "state-" + s.Buckets }

// DiscoveryBucket is the name of the run's own discovery store on AWS.
func (s Stamp) DiscoveryBucket() string { return BucketPrefix + "discovery-" + s.Buckets }

// Tags returns the stamp as cloud tags, with the two that upstream's clusters carry.
func (s Stamp) Tags() map[string]string {
	tags := map[string]string{
		"group": "sig-cluster-lifecycle", "subproject": "kops",
		runTag: s.Run, createdTag: s.Created.UTC().Format(timeFormat), expiresTag: s.Expires.UTC().Format(timeFormat),
	}
	for key, value := range map[string]string{jobTag: s.Job, pullTag: s.Pull, bucketsTag: s.Buckets} {
		if value != "" {
			tags[key] = value
		}
	}
	return tags
}

// Read returns the stamp in tags, and whether they mark an e2e cluster at all.
// A cluster of upstream's deployer has no Run and no times.
func Read(tags map[string]string) (Stamp, bool) {
	if tags[runTag] == "" {
		return Stamp{Job: tags[UpstreamJobTag]}, tags["group"] == "sig-cluster-lifecycle" && tags["subproject"] == "kops"
	}
	s := Stamp{Run: tags[runTag], Job: tags[jobTag], Pull: tags[pullTag], Buckets: tags[bucketsTag]}
	// A time that does not parse stays zero, which means unknown.
	s.Created, _ = time.Parse(timeFormat, tags[createdTag])
	s.Expires, _ = time.Parse(timeFormat, tags[expiresTag])
	return s, true
}

// Run returns the run that tags name, or "".
func Run(tags map[string]string) string { return tags[runTag] }

// Kept reports whether tags ask for the cluster to be kept.
func Kept(tags map[string]string) bool {
	value, ok := tags[KeepTag]
	return ok && !strings.EqualFold(value, "false")
}

// Reserved reports whether key is a tag that only the deployer may set.
func Reserved(key string) bool { return strings.HasPrefix(key, "kubetest2-kops-") && key != KeepTag }
