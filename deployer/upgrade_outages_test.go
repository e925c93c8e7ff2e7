package deployer

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/utils/ptr"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/timeline"
)

func TestOnlyATotalOverTheLimitFails(t *testing.T) {
	start := time.Date(2026, 8, 1, 12, 0, 0, 0, time.UTC)
	outages := []timeline.Interval{
		{Kind: timeline.APIDown, Start: start, End: start.Add(20 * time.Second)},
		{Kind: timeline.NoReplica, Subject: "kube-system/coredns", Start: start.Add(10 * time.Second), End: start.Add(30 * time.Second), Ongoing: true},
	}
	for _, c := range []struct {
		outages       []timeline.Interval
		limit         *time.Duration
		totals, cause string
	}{
		{outages, nil, "30.0 20.0", "[]"},
		{outages, ptr.To(30 * time.Second), "30.0 20.0", "[]"},
		{outages, ptr.To(25 * time.Second), "30.0 20.0", "[{disruption-exceeded 30s 25s }]"},
		{nil, new(time.Duration), "0.0 0.0", "[]"},
	} {
		trace := &step.Trace{}
		ctx := step.WithTrace(t.Context(), trace)
		traceOutages(ctx, c.outages)
		err := checkOutages(ctx, record.OutageHistory{Outages: c.outages, Complete: true}, c.limit)
		metadata, spans := trace.Metadata(), trace.Spans()
		totals := metadata["upgrade-disruption-seconds"] + " " + metadata["upgrade-api-disruption-seconds"]
		if cause := fmt.Sprint(failure.In(err)); cause != c.cause || totals != c.totals || len(spans) != len(c.outages) {
			t.Errorf("limit %v: cause %s, totals %s, spans %v", c.limit, cause, totals, spans)
		}
		const want = "the API server for 20s from 2026-08-01T12:00:00Z; deployment kube-system/coredns for 20s from 2026-08-01T12:00:10Z, and still at the end"
		if got := metadata["upgrade-outages"]; len(c.outages) > 0 && (got != want || !spans[1].Start.Equal(outages[1].Start)) {
			t.Errorf("got %q and %v", got, spans)
		}
	}
}
