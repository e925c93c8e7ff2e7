package deployer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/remove"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/internal/wording"
)

// deletedKey is the key in metadata.json for the number of resources that Down deleted.
const deletedKey = "deleted-resources"

func (d *deletion) total() int { return d.ByTerraform + d.ByKops + d.BySweeper }

func (d *deletion) foundNothing() bool {
	return !d.cluster.Exists() && d.total()+d.leftUndeleted == 0 && d.cluster.Other == nil && d.err == nil
}

func (dn *down) foundNothing() bool {
	return !slices.ContainsFunc(dn.deletions, func(d *deletion) bool { return !d.foundNothing() })
}

// describeDeleted is such as "12 resources (10 by kops, 2 by the sweeper)".
func (d *deletion) describeDeleted() string {
	buckets := 0
	for _, r := range d.Report.Deleted {
		if r.Role == sweep.RoleBucket && buckets < d.BySweeper {
			buckets++
		}
	}
	var parts []string
	add := func(count int, tool string) {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d by %s", count, tool))
		}
	}
	add(d.ByTerraform, "Terraform")
	add(d.ByKops, "kops")
	add(d.BySweeper-buckets, "the sweeper")
	if buckets > 0 {
		parts = append(parts, wording.Count(buckets, "bucket")+" of the run")
	}
	total := wording.Count(d.total(), "resource")
	if len(parts) == 0 {
		return total
	}
	return total + " (" + strings.Join(parts, ", ") + ")"
}

// reportSweep adds a sweep to sweep.json and the log. It returns how many resources it found besides the run's own buckets.
func (d *deletion) reportSweep(ctx context.Context) (leftovers int) {
	s, p, report := d.s, d.s.Plan, d.Report
	if d.cluster.Other == nil { // Otherwise what is kept is the other cluster, of which Down says enough.
		remove.LogReport(report)
	}
	d.down.swept = merged(d.down.swept, report)
	remove.WriteReport(ctx, s, "sweep.json", d.down.swept)

	// In a dry run, report.Deleted holds what the sweeper would have deleted.
	var left []sweep.Resource
	for _, r := range report.Deleted {
		if r.Role != sweep.RoleBucket {
			left = append(left, r)
		} else if len(r.Objects) > 0 && d.KopsPassed {
			klog.Warningf("kops left %s in the bucket %s, such as %s, which may be a fault of kops; see sweep.json",
				wording.Count(len(r.Objects), "object"), r.ID, r.Objects[0])
		}
	}
	d.down.leftovers += len(left)
	step.SetMetadata(ctx, "swept-resources", strconv.Itoa(d.down.leftovers))
	switch {
	case len(left) == 0:
	case !d.KopsRan && s.Sweeps():
		klog.Infof("swept %s without kops; see sweep.json", wording.Count(len(left), "resource"))
		if !sweep.HasSpec(report.Deleted) && s.Stored.Cluster == "" && s.Resolved.Stores.State.Create {
			klog.Infof("Down found no state of %s; if it lies in a store of yours, repeat the command with KOPS_STATE_STORE set", p.Name)
		}
	case !d.KopsRan:
		klog.Warningf("kops did not run, and Down leaves %s; sweep.json has the whole list", wording.Count(len(left), "resource"))
		remove.LogResources(left)
	default:
		klog.Warningf("kops left %s behind, which may be a fault of kops; sweep.json has the whole list", wording.Count(len(left), "resource"))
		if !s.Sweeps() {
			klog.Warningf("they stay, since --sweep is %s", p.Sweep)
		}
		remove.LogResources(left)
	}
	return len(left)
}

func merged(a, b sweep.Report) sweep.Report {
	return sweep.Report{
		DryRun: a.DryRun || b.DryRun, Deleted: slices.Concat(a.Deleted, b.Deleted),
		Remaining: slices.Concat(a.Remaining, b.Remaining), Kept: slices.Concat(a.Kept, b.Kept),
		Unknown: slices.Concat(a.Unknown, b.Unknown), Warnings: slices.Concat(a.Warnings, b.Warnings),
	}
}

// logSummary logs what Down did under each name. inAccount are the account's clusters, where they are known.
func (dn *down) logSummary(ctx context.Context, s *run.State, inAccount []string) {
	p := s.Plan
	var names []string
	var total int
	for _, d := range dn.deletions {
		name := d.s.Plan.Name
		names, total = append(names, name), total+d.total()
		switch {
		case d.err != nil:
			klog.Warningf("Down did not finish with the cluster %s, and deleted %s; the record and any remaining state stay for another try", name, d.describeDeleted())
		case d.cluster.Other != nil:
			d.logLeftAlone(ctx)
		case d.leftUndeleted > 0:
			klog.Warningf("Down deleted %s of the cluster %s, and %d stay since --sweep is %s", d.describeDeleted(), name, d.leftUndeleted, p.Sweep)
		case !d.foundNothing():
			klog.Infof("Down deleted the cluster %s: %s", name, d.describeDeleted())
		}
	}
	step.SetMetadata(ctx, deletedKey, strconv.Itoa(total))
	records := s.Records.All()
	if dn.foundNothing() {
		dn.logNotFound(s, records, names, inAccount)
		warnOfOwnClusters(ctx, s, records)
		return
	}
	for _, rec := range records {
		if rec.Key == p.Key && p.Key.Build != "" && !slices.Contains(names, rec.Cluster) {
			klog.Warningf("this build also has the cluster %s, which --down --cluster-name=%[1]s deletes", rec.Cluster)
		}
	}
}

// logNotFound helps a user who expected a cluster under one of the names. It is no failure, since scripts call Down before Up.
func (dn *down) logNotFound(s *run.State, records []record.Record, names, inAccount []string) {
	klog.Infof("Down found no cluster named %s on %s, and deleted 0 resources", strings.Join(names, " or "), s.Plan.CloudName)
	var unsearched, recorded, described []string
	for _, d := range dn.deletions {
		for _, gap := range d.cluster.Unsearched {
			unsearched = append(unsearched, gap.Region)
		}
	}
	slices.Sort(unsearched)
	if len(unsearched) > 0 {
		klog.Infof("the credentials may not search %s", firstFew(slices.Compact(unsearched)))
	}
	for _, rec := range records {
		recorded = append(recorded, rec.Cluster)
		described = append(described, fmt.Sprintf("%s (%s)", rec.Cluster, strings.TrimSuffix(rec.Cloud+", job "+rec.Key.Job, ", job ")))
	}
	if len(recorded) > 0 {
		klog.Infof("this machine has records of other clusters: %s", firstFew(described))
	}
	if near := similarNames(names, slices.Concat(recorded, inAccount)); len(near) > 0 {
		klog.Infof("clusters with a similar name, which --cluster-name can select: %s", firstFew(near))
	}
}

// warnOfOwnClusters puts in the recap the caller's clusters that a Down without a name has passed over.
func warnOfOwnClusters(ctx context.Context, s *run.State, records []record.Record) {
	var names []string
	for _, rec := range records {
		if rec.Key == s.Plan.Key && (!s.Plan.Named || rec.Cluster == s.Plan.Name) && rec.Cluster != s.Stored.Cluster {
			names = append(names, strings.TrimSuffix(rec.Cluster+" in "+rec.Project, " in "))
		}
	}
	if len(names) > 0 {
		_ = step.Do(ctx, "look for other clusters", func(context.Context) error { // A warning is no error.
			return step.Warn(fmt.Errorf("%s may still be running; run --down with the --cluster-name of each", firstFew(names)))
		})
	}
}

// logLeftAlone puts in the recap a cluster that Down has left, unless Down fails for that reason.
func (d *deletion) logLeftAlone(ctx context.Context) {
	if d.total() > 0 {
		klog.Infof("Down deleted %s of this run", d.describeDeleted())
	}
	if c := d.cluster; d.checkGone() == nil {
		_ = step.Do(ctx, "leave cluster", func(context.Context) error { // A warning is no error.
			return step.Warn(fmt.Errorf("left the cluster %s alone, since %s (%s). %s", d.s.Plan.Name, c.Reason, c.Whose(), c.HowToForce(d.s)))
		})
	}
}

// similarNames returns the candidates that are a few edits from one of names, or differ from it only in the domain, the nearest first.
func similarNames(names, candidates []string) []string {
	const maxEdits = 3
	distances := map[string]int{}
	for _, candidate := range candidates {
		for _, name := range names {
			host, _, _ := strings.Cut(name, ".")
			distance := levenshtein.ComputeDistance(name, candidate)
			if !slices.Contains(names, candidate) && (distance <= maxEdits || strings.HasPrefix(candidate+".", host+".")) {
				distances[candidate] = min(distance, cmp.Or(distances[candidate], distance))
			}
		}
	}
	near := slices.Compact(slices.Sorted(slices.Values(candidates)))
	near = slices.DeleteFunc(near, func(candidate string) bool { return distances[candidate] == 0 })
	slices.SortStableFunc(near, func(a, b string) int { return distances[a] - distances[b] })
	return near
}

func firstFew(items []string) string { return wording.List(items, 10, ", ") }
