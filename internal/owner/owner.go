// Package owner decides who may delete or change a cluster, from the cloud tags that say which run created it.
// Later releases read those tags, so their keys and formats must never change.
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
	// KeepTag, with any value but "false", protects a cluster from deletion, except by the Down of its own run.
	KeepTag    = "kubetest2-kops-keep"
	timeFormat = "20060102t150405z"

	// UpstreamJobTag is where upstream's deployer names the job on AWS.
	UpstreamJobTag = "prow.k8s.io/job"
)

// BucketPrefix starts the name of every S3 bucket that a run makes.
const BucketPrefix = "k8s-infra-kops-"

// IsRunBucket reports whether an S3 bucket has a name that a run could have given it.
func IsRunBucket(name string) bool {
	return strings.HasPrefix(name, RunInfo{}.StateBucket()) || strings.HasPrefix(name, RunInfo{}.DiscoveryBucket())
}

// RunTimeFormat is that of the time which starts a run's ID when there is no BUILD_ID.
const RunTimeFormat = "20060102150405"

// A RunInfo identifies one run of Up.
type RunInfo struct {
	Run  string `json:"run"`
	Job  string `json:"job,omitempty"`
	Pull string `json:"pull,omitempty"`
	// Buckets is the suffix of the names of the run's buckets.
	Buckets string    `json:"buckets,omitempty"`
	Created time.Time `json:"created,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
}

// build returns the part of the run's ID that came from BUILD_ID, or "" if the ID starts with the time instead.
func (s RunInfo) build() string {
	build := s.Run[:max(0, strings.LastIndexByte(s.Run, '-'))]
	started, err := time.Parse(RunTimeFormat, build)
	// A cluster that was extended through its tags has a creation time that is one second later.
	if err == nil && s.Created.Sub(started).Abs() <= time.Second {
		return ""
	}
	return build
}

// StateBucket is the name of the run's own state store on AWS.
func (s RunInfo) StateBucket() string { return BucketPrefix + "state-" + s.Buckets }

// DiscoveryBucket is the name of the run's own discovery store on AWS.
func (s RunInfo) DiscoveryBucket() string { return BucketPrefix + "discovery-" + s.Buckets }

// Tags returns the run info as cloud tags, with the two that upstream's clusters carry.
func (s RunInfo) Tags() map[string]string {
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

// Read returns the run info in tags, and whether they mark an e2e cluster at all.
// A cluster of upstream's deployer has no Run and no times.
func Read(tags map[string]string) (RunInfo, bool) {
	if tags[runTag] == "" {
		return RunInfo{Job: tags[UpstreamJobTag]}, tags["group"] == "sig-cluster-lifecycle" && tags["subproject"] == "kops"
	}
	s := RunInfo{Run: tags[runTag], Job: tags[jobTag], Pull: tags[pullTag], Buckets: tags[bucketsTag]}
	// A time that does not parse stays zero, which means unknown.
	s.Created, _ = time.Parse(timeFormat, tags[createdTag])
	s.Expires, _ = time.Parse(timeFormat, tags[expiresTag])
	return s, true
}

// RunKeys are the keys of the tags that tell one run from any other.
func RunKeys() []string { return []string{runTag, jobTag, pullTag} }

// Run returns the run that tags name, or "".
func Run(tags map[string]string) string { return tags[runTag] }

// Kept reports whether tags ask for the cluster to be kept.
func Kept(tags map[string]string) bool {
	value, ok := tags[KeepTag]
	return ok && !strings.EqualFold(value, "false")
}

// Reserved reports whether key is a tag that only the deployer may set.
func Reserved(key string) bool { return strings.HasPrefix(key, "kubetest2-kops-") && key != KeepTag }

// infrastructure returns the tag that shows a resource to be part of the account's own
// infrastructure, or "". The cluster that runs kOps' jobs has upstream's two e2e tags too.
func infrastructure(tags map[string]string) string {
	if strings.EqualFold(tags["managed-by"], "Terraform") {
		return "managed-by=" + tags["managed-by"]
	}
	for _, key := range []string{"eks:cluster-name", "aws:eks:cluster-name", "DO-NOT-DELETE"} {
		if _, ok := tags[key]; ok {
			return key
		}
	}
	return ""
}
