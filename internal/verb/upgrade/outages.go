package upgrade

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

	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/disruption"
	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/textlist"
)

// mostOutages keeps the report small for a cluster that flaps. The totals count every outage.
const mostOutages = 100

// reportOutages puts the outages in the trace and in the metadata. It fails if their total is over limit, unless that is nil.
func reportOutages(ctx context.Context, outages []disruption.Outage, limit *time.Duration) error {
	var texts []string
	for i, o := range outages {
		when := "from " + o.Start.UTC().Format(time.RFC3339)
		if o.Ongoing {
			when += ", and still at the end"
		}
		texts = append(texts, fmt.Sprintf("%s for %s %s", o.Subject, step.Round(o.End.Sub(o.Start)), when))
		if i < mostOutages {
			klog.Info("outage of ", texts[i])
			step.Record(ctx, step.Span{Path: []string{"outage of " + path.Base(o.Subject)}, Start: o.Start, End: o.End, Result: step.Warned, Detail: "unavailable " + when})
		}
	}
	total := disruption.Total(outages)
	api := disruption.Total(slices.DeleteFunc(slices.Clone(outages), func(o disruption.Outage) bool { return o.Subject != disruption.APIServer }))
	step.SetMetadata(ctx, "upgrade-outages", cmp.Or(strings.Join(textlist.First(texts, mostOutages), "; "), "none"))
	step.SetMetadata(ctx, "upgrade-disruption-seconds", strconv.FormatFloat(total.Seconds(), 'f', 1, 64))
	step.SetMetadata(ctx, "upgrade-api-disruption-seconds", strconv.FormatFloat(api.Seconds(), 'f', 1, 64))
	klog.Infof("the upgrade's outages took %s in total, and those of the API server %s", step.Round(total), step.Round(api))
	if limit == nil || total <= *limit {
		return nil
	}
	return failure.Cause{Rule: failure.DisruptionExceeded, Key: step.Round(total).String(), Subject: limit.String()}.Errorf(
		"the outages took %s, over the --max-upgrade-disruption of %s: %s", step.Round(total), *limit, strings.Join(textlist.First(texts, 5), "; "))
}
