package deployer

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
	"github.com/kubetest2kops/kubetest2-kops/internal/wording"
)

// mostOutages keeps the report small for a cluster that flaps. The totals count every outage.
const mostOutages = 100

// earlierOutages returns the history that this call continues: that of an upgrade which it resumes or repeats.
// Call it before the run switches to the new versions.
func (v *versions) earlierOutages() record.OutageHistory {
	rec := v.s.Record()
	changesKubernetes := v.kubernetes().Version != v.present().Version
	repeats := rec.Upgrade.Begun() && !changesKubernetes && !v.changesNodeup()
	switch {
	case !rec.HasCluster():
		// Without a record, only the spec can show that no earlier call began this upgrade.
		return record.OutageHistory{Complete: changesKubernetes}
	case rec.Upgrade.Unfinished() || repeats:
		return rec.Upgrade.Disruption
	}
	return record.OutageHistory{Complete: true}
}

// subjectOf is what was unavailable.
func subjectOf(o timeline.Interval) string {
	switch o.Kind {
	case timeline.APIDown:
		return "the API server"
	case timeline.StaleName:
		return "the API server's name (a cached DNS answer)"
	default:
		return "deployment " + o.Subject
	}
}

func describe(o timeline.Interval) string {
	return fmt.Sprintf("%s for %s %s", subjectOf(o), step.Round(o.Duration()), when(o))
}

func when(o timeline.Interval) string {
	text := "from " + o.Start.UTC().Format(time.RFC3339)
	if o.Ongoing {
		text += ", and still at the end"
	}
	return text
}

// traceOutages puts a call's own outages in its trace.
func traceOutages(ctx context.Context, outages []timeline.Interval) {
	for _, o := range outages[:min(len(outages), mostOutages)] {
		step.Record(ctx, step.Span{Path: []string{"outage of " + path.Base(subjectOf(o))}, Start: o.Start, End: o.End, Result: step.Warned, Detail: "unavailable " + when(o)})
	}
}

// checkOutages puts the outages in the metadata. Unless limit is nil, it fails if their total is over that, or unknown.
func checkOutages(ctx context.Context, history record.OutageHistory, limit *time.Duration) error {
	var texts []string
	for _, o := range history.Outages {
		texts = append(texts, describe(o))
	}
	total := timeline.Total(history.Outages)
	api := timeline.Total(slices.DeleteFunc(slices.Clone(history.Outages), func(o timeline.Interval) bool { return o.Kind != timeline.APIDown }))
	seconds := func(d time.Duration) string {
		if !history.Complete {
			return "unknown"
		}
		return strconv.FormatFloat(d.Seconds(), 'f', 1, 64)
	}
	step.ReplaceMetadata(ctx, "upgrade-outages", cmp.Or(strings.Join(wording.First(texts, mostOutages), "; "), "none"))
	step.ReplaceMetadata(ctx, "upgrade-disruption-seconds", seconds(total))
	step.ReplaceMetadata(ctx, "upgrade-api-disruption-seconds", seconds(api))
	klog.Infof("the outages that the upgrade saw took %s in total, and those of the API server %s", step.Round(total), step.Round(api))
	switch {
	case limit == nil:
		return nil
	case total > *limit:
		return failure.Cause{Rule: failure.DisruptionExceeded, Key: step.Round(total).String(), Subject: limit.String()}.Errorf(
			"the outages took %s, over the --max-upgrade-disruption of %s: %s", step.Round(total), *limit, strings.Join(wording.First(texts, 5), "; "))
	case !history.Complete:
		return failure.Cause{Rule: failure.DisruptionUnknown, Subject: limit.String()}.Errorf(
			"a part of the upgrade was not watched, so it cannot pass the --max-upgrade-disruption of %s", *limit)
	}
	return nil
}
