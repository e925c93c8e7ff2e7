package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
)

// maxIntervalFindings keeps a cluster that flaps from burying the tests. The report's chart has every interval.
const maxIntervalFindings = 3

// timelineRules explain failed tests by what happened to the cluster meanwhile.
var timelineRules = []*rule{testOutage, machineReclaimed, clusterTrouble}

var (
	testOutage = &rule{
		id: string(failure.TestOutage), blame: Cluster, rank: symptom,
		summary: "The tests were stopped, because the API server had not answered for {key}[: {names}].",
		next:    "Read the control plane's logs, in the folder that timeline.json names. If the tests take the API server down on purpose, raise --max-test-outage.",
	}
	machineReclaimed = &rule{
		id: "machine-reclaimed", blame: Cloud,
		summary: "{key} ran while {says}.",
		next:    "Run the job again. A job that must not lose a machine needs on-demand ones.",
	}
	clusterTrouble = &rule{
		id: "cluster-trouble", blame: Cluster,
		summary: "{key} ran while {says}.",
		next:    "The failed tests are probably a symptom. The chart in report.html shows what else happened then.",
	}
)

// An incident is an interval with the failed tests that it explains.
type incident struct {
	timeline.Interval
	tests []string
}

// withTimeline adds what happened to the cluster during a Test to that call's findings. It comes first if it explains most of the failures.
func (r *run) withTimeline(ctx context.Context, findings []Finding, verb step.Span) []Finding {
	file, err := timeline.Read(r.artifacts)
	if !r.warn(timeline.FileName, err) {
		return findings
	}
	var results testresults.Summary
	if verb.Tests != nil {
		results = *verb.Tests
	}
	intervals := slices.DeleteFunc(file.Unplanned(), func(i timeline.Interval) bool { return i.End.Before(verb.Start) || i.Start.After(verb.End) })
	if slices.ContainsFunc(verb.Causes, isOfRun) {
		return findings
	}
	if i := slices.IndexFunc(findings, func(f Finding) bool { return f.Rule == testOutage.id }); i >= 0 {
		stopped := r.behindOutage(ctx, findings[i], intervals)
		return append([]Finding{stopped}, slices.Delete(findings, i, i+1)...)
	}
	intervals = slices.DeleteFunc(intervals, func(i timeline.Interval) bool { return i.MayComeFrom(results.Disruptive) })
	if !slices.ContainsFunc(results.Failures, func(test testresults.Test) bool { return !test.Start.IsZero() }) {
		return append(findings, r.duringCommand(ctx, intervals, results)...)
	}
	incidents, explained := findIncidents(intervals, results.Failures)
	var more []Finding
	for _, found := range incidents[:min(len(incidents), maxIntervalFindings)] {
		who := fmt.Sprintf("%d of %d failed tests", len(found.tests), len(results.Failures))
		if len(results.Failures) == 1 {
			who = "The failed test"
		}
		more = append(more, r.intervalFinding(ctx, who, found, intervals))
	}
	// What is only a symptom needs no finding of its own.
	findings = slices.DeleteFunc(findings, func(f Finding) bool {
		isSameNode := f.Rule == nodeCondition.id && slices.ContainsFunc(incidents, func(i incident) bool { return slices.Equal(f.Subjects, []string{i.Subject}) })
		return isSameNode || f.Rule == testsFailed.id && explained == len(results.Failures)
	})
	if 2*explained > len(results.Failures) {
		return append(more, findings...)
	}
	return append(findings, more...)
}

// isOfRun reports whether the run has lost its cluster, so that whatever happened to that is only an effect.
func isOfRun(cause failure.Cause) bool {
	return cause.Rule == failure.ClusterLost || cause.Rule == failure.LeaseLost
}

// duringCommand is for failures that have no time. They may have come before an interval, and a script may break the cluster on purpose.
func (r *run) duringCommand(ctx context.Context, intervals []timeline.Interval, results testresults.Summary) []Finding {
	major := slices.DeleteFunc(slices.Clone(intervals), func(i timeline.Interval) bool { return i.Minor })
	if results.Counted && len(results.Failures) == 0 || len(major) == 0 {
		return nil
	}
	who := "The command"
	if results.Counted {
		who = "The report does not time its tests, but the suite"
	}
	return []Finding{r.intervalFinding(ctx, who, incident{Interval: slices.MinFunc(major, byKind)}, intervals)}
}

// byKind puts an interval before those that it can cause.
func byKind(a, b timeline.Interval) int {
	return cmp.Compare(slices.Index(timeline.Kinds, a.Kind), slices.Index(timeline.Kinds, b.Kind))
}

// findIncidents gives each failure to one interval, the one that explains the most first. It also counts the failures that have one.
func findIncidents(intervals []timeline.Interval, failures []testresults.Test) (incidents []incident, explained int) {
	left := slices.Clone(failures)
	for len(incidents) < maxGroups {
		var best timeline.Interval
		most := 0
		for _, i := range intervals {
			count := 0
			for _, test := range left {
				if i.Explains(test) {
					count++
				}
			}
			if count > most || count == most && byKind(i, best) < 0 {
				best, most = i, count
			}
		}
		if most == 0 {
			break
		}
		found := incident{Interval: best}
		left = slices.DeleteFunc(left, func(test testresults.Test) bool {
			if best.Explains(test) {
				found.tests = append(found.tests, test.Name)
			}
			return best.Explains(test)
		})
		incidents = append(incidents, found)
	}
	return incidents, len(failures) - len(left)
}

// intervalFinding follows an incident to the cloud's decision, or to the logs, that lie behind it.
func (r *run) intervalFinding(ctx context.Context, who string, found incident, all []timeline.Interval) Finding {
	explains := clusterTrouble
	if found.Kind == timeline.MachineReclaimed {
		explains = machineReclaimed
	}
	f := Finding{
		Rule: explains.id, Blame: explains.blame, Next: explains.next,
		Summary:  words{key: who, says: strings.TrimSuffix(quote(found.String(), 0), ".")}.fill(explains.summary),
		Evidence: []string{quote(found.String(), 0)}, Sources: []Source{{File: timeline.FileName}},
		Subjects: found.tests[:min(len(found.tests), maxItems)], MoreSubjects: len(found.tests) > maxItems,
	}
	alike := slices.DeleteFunc(slices.Clone(all), func(i timeline.Interval) bool {
		return i.Kind != found.Kind || i.Subject == found.Subject || !i.Meets(found.Interval)
	})
	if len(alike) > 0 {
		f.Summary += fmt.Sprintf(" The same happened to %d more then.", len(alike))
	}
	if found.Kind == timeline.StaleName {
		f.Blame = Harness
	}
	return r.behind(ctx, f, found.Interval, all)
}

// behindOutage follows the outage that stopped the tests, which is the last.
func (r *run) behindOutage(ctx context.Context, f Finding, all []timeline.Interval) Finding {
	for _, i := range slices.Backward(all) {
		if i.Kind == timeline.APIDown {
			return r.behind(ctx, f, i, all)
		}
	}
	return f
}

// behind returns the root cause of an interval with f as its last effect, or else f.
func (r *run) behind(ctx context.Context, f Finding, i timeline.Interval, all []timeline.Interval) Finding {
	if i.Kind == timeline.MachineReclaimed {
		return f
	}
	root := reclaimBehind(i, all)
	if root == nil {
		root = r.inLogsOf(ctx, i)
	}
	if root == nil {
		return f
	}
	root.Effects = append(root.Effects, Effect{Rule: f.Rule, Summary: f.Summary, Source: Source{File: timeline.FileName}})
	return *root
}

// reclaimBehind looks for a reclaimed machine that was the interval's own, or that went as the API server did.
func reclaimBehind(i timeline.Interval, all []timeline.Interval) *Finding {
	for _, other := range all {
		tookAPI := i.Kind == timeline.APIDown && other.ControlPlane
		if other.Kind == timeline.MachineReclaimed && other.Meets(i) && (other.Subject == i.Subject || tookAPI) {
			text := quote(other.String(), 0)
			return &Finding{
				Rule: machineReclaimed.id, Blame: machineReclaimed.blame, Next: machineReclaimed.next,
				Summary: "The" + strings.TrimSuffix(strings.TrimPrefix(text, "the"), ".") + ".", Evidence: []string{text}, Sources: []Source{{File: timeline.FileName}},
			}
		}
	}
	return nil
}

func (r *run) inLogsOf(ctx context.Context, i timeline.Interval) *Finding {
	d := dump{r, i.Start}
	switch {
	case i.Kind == timeline.Restart && !strings.HasPrefix(i.Reason, "OOMKilled"): // The kernel leaves no word in the container's log.
		return d.inContainer(ctx, i.Subject, i.Container, true)
	case i.Kind == timeline.NoReplica:
		_, name, _ := strings.Cut(i.Subject, "/")
		return inPods(name+"-")(d, ctx, Finding{})
	case i.Logs == "" || i.Kind == timeline.MachineStopped:
		return nil
	}
	m := machineIn(i.Logs, i.Kind == timeline.APIDown)
	return d.inBoot(ctx, m, func(g *group) bool { return isNeededBy(m, g) })
}
