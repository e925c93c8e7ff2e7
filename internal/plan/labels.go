package plan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

var notInBucket = regexp.MustCompile(`[^a-z0-9-]`)

// buildLabel is BUILD_ID without the characters that a bucket's name may not hold, cut to limit.
func buildLabel(key record.Key, limit int) string {
	build := strings.TrimLeft(notInBucket.ReplaceAllString(strings.ToLower(key.Build), ""), "-")
	return strings.TrimRight(build[:min(len(build), limit)], "-")
}

// buildInBucket is how many characters of BUILD_ID upstream puts in bucket names. buildInRun is how many start
// a run's ID.
const buildInBucket, buildInRun = 14, 40

// Caller describes the call's job to the rule of ownership.
func (p *Plan) Caller() owner.Caller {
	info := p.RunInfoAt(p.Now)
	// Prow aborts a presubmit for a later one, and starts a periodic only when it takes the last for ended. Its other
	// jobs run side by side.
	sideBySide := slices.Contains([]string{"postsubmit", "batch"}, p.Environ.Get("JOB_TYPE"))
	return owner.Caller{Job: info.Job, Pull: info.Pull, Build: buildLabel(p.Key, buildInRun), Supersedes: p.InProw() && !sideBySide, Force: p.Force}
}

// DescribeCaller says whose call this is, for the error of another call.
func (p *Plan) DescribeCaller() string {
	if p.Key.Job == "" {
		return cmp.Or(p.Environ.Get("USER", "LOGNAME"), "a person")
	}
	return strings.TrimSpace("the job " + p.Key.Job + " " + p.Key.Build)
}

// RunInfoAt identifies a run of this call that begins at now.
func (p *Plan) RunInfoAt(now time.Time) owner.RunInfo {
	info := owner.RunInfo{
		Run: cmp.Or(buildLabel(p.Key, buildInRun), now.UTC().Format(owner.RunTimeFormat)) + "-" + p.Nonce,
		Job: p.Traits.Labels.Value(p.Key.Job), Pull: p.Traits.Labels.Value(p.Key.Pull),
		Created: now.Truncate(time.Second), Expires: now.Add(p.ClusterTTL).Truncate(time.Second),
	}
	// Builds that start together have IDs with the same prefix, and S3 lets both "create" the same bucket. The
	// hash tells them apart, and a later invocation of the same run computes the same hash.
	info.Buckets = info.Run
	if buildLabel(p.Key, buildInBucket) != "" {
		hash := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s\n%s", p.Key.Job, p.Key.Pull, p.Key.Build, p.Name))
		info.Buckets = fmt.Sprintf("%s-%x", buildLabel(p.Key, buildInBucket), hash[:4])
	}
	return info
}

// RunLabels are the cloud labels that mark the cluster as a run's.
func (p *Plan) RunLabels(r Resolved) map[string]string {
	run, rules := r.RunInfo, p.Traits.Labels
	labels := run.Tags()
	maps.Copy(labels, owner.StoreTags(r.Stores.State.URL))
	if rules.Job != "" && run.Job != "" {
		labels[rules.Job] = run.Job
	}
	if rules.Created != "" {
		labels[rules.Created] = run.Created.UTC().Format(time.RFC3339)
	}
	return labels
}

// LabelsOf returns a spec's labels with the job under one key, because upstream's label for it differs by cloud.
func (p *Plan) LabelsOf(spec kops.Cluster) map[string]string {
	labels := spec.Spec.CloudLabels
	if labels != nil {
		labels[owner.UpstreamJobTag] = cmp.Or(labels[p.Traits.Labels.Job], labels[owner.UpstreamJobTag])
	}
	return labels
}

// givenLabels are the job's own, each meant to be KEY=VALUE. A value may hold spaces.
func givenLabels(create kops.Flags) []string {
	return strings.Split(strings.Join(create.Values("cloud-labels"), ","), ",")
}

// cloudLabels merges the job's labels over the run's, for --cloud-labels.
func (p *Plan) cloudLabels(r Resolved) string {
	labels := p.RunLabels(r)
	for _, label := range givenLabels(p.Create) {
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
