package deployer

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

var notInBucket = regexp.MustCompile(`[^a-z0-9-]`)

func (p *plan) newStamp() owner.Stamp {
	// Upstream ends bucket names with this much of the build's ID.
	const buildInBucket = 14
	build := notInBucket.ReplaceAllString(strings.ToLower(p.key.Build), "")
	build = strings.Trim(build[:min(len(build), 40)], "-")
	stamp := owner.Stamp{
		Run: cmp.Or(build, p.now.UTC().Format("20060102150405")) + "-" + p.nonce,
		Job: p.label(p.key.Job), Pull: p.label(p.key.Pull),
		Created: p.now.Truncate(time.Second), Expires: p.now.Add(p.ClusterTTL).Truncate(time.Second),
	}
	stamp.Buckets = cmp.Or(strings.TrimRight(build[:min(len(build), buildInBucket)], "-"), stamp.Run)
	return stamp
}

// label makes text fit for the value of a cloud label.
func (p *plan) label(text string) string {
	if p.cloudName == "gce" {
		text = strings.ToLower(text)
	}
	text = p.traits.BadInLabel.ReplaceAllString(text, "-")
	return text[:min(len(text), p.traits.MaxLabel)]
}

// ownLabels are the labels that mark the cluster as this run's.
func (p *plan) ownLabels() map[string]string {
	labels := p.stamp.Tags()
	if p.traits.JobLabel != "" && p.stamp.Job != "" {
		labels[p.traits.JobLabel] = p.stamp.Job
	}
	if p.cloudName == "azure" { // The account's own clean-up goes by this one.
		labels["creationTimestamp"] = p.stamp.Created.UTC().Format(time.RFC3339)
	}
	return labels
}

// givenLabels are the job's own, each meant to be KEY=VALUE. A value may hold spaces.
func (p *plan) givenLabels() []string {
	return strings.Split(strings.Join(p.create.Values("cloud-labels"), ","), ",")
}

// cloudLabels merges the job's labels over the run's, for --cloud-labels.
func (p *plan) cloudLabels() string {
	labels := p.ownLabels()
	for _, label := range p.givenLabels() {
		if key, value, ok := strings.Cut(label, "="); ok {
			labels[strings.TrimSpace(key)] = value
		}
	}
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return strings.Join(pairs, ",")
}
