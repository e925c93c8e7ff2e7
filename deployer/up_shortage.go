package deployer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

const (
	// bootAllowance is the time that a second try is expected to need for machines to terminate, and others to boot.
	bootAllowance = 15 * time.Minute
	// pickLimit bounds the search for other zones, during which the instances gate is not checked.
	pickLimit = 2 * time.Minute
)

// A move is the decision to try again in other zones. As an error, it ends the first try.
type move struct {
	reason string
	zones  []string
}

func (m *move) Error() string {
	return fmt.Sprintf("moving to %s, because %s", strings.Join(m.zones, ","), m.reason)
}

// A shortageWatch decides whether the first try gives way to a second. If not, the gates wait as they would without it.
type shortageWatch struct {
	s     *run.State
	began time.Time
	// creation is how long the first try took to create its resources.
	creation time.Duration
	// latest are the shortages of the gate's last check.
	latest []ready.Shortage
	// refusal is why the last decision was not to move, and decided is when that was.
	refusal string
	decided time.Time
}

// start returns the watcher for the wait that begins now. It calls stop with a *move.
func (w *shortageWatch) start(stop context.CancelCauseFunc) ready.ShortageWatcher {
	w.creation = time.Since(w.began)
	return func(ctx context.Context, shortages []ready.Shortage) {
		if next := w.observe(ctx, shortages); next != nil {
			stop(next)
		}
	}
}

// observe returns nil unless the cluster should move now. It reconsiders a refusal after each --capacity-wait.
func (w *shortageWatch) observe(ctx context.Context, shortages []ready.Shortage) *move {
	w.latest = shortages
	wait := w.s.Plan.CapacityWait
	if !slices.ContainsFunc(shortages, func(s ready.Shortage) bool { return s.Final || s.Lasted >= wait && time.Since(w.decided) >= wait }) {
		return nil
	}
	worst := widest(shortages)
	why := w.obstacle(ctx, worst.Lacks)
	if why == "" {
		var zones []string
		zones, why = w.pickZones(ctx, worst.Lacks)
		if why == "" {
			return &move{reason: worst.Text, zones: zones}
		}
	}
	if ctx.Err() != nil {
		return nil //nolint:nilerr // The wait is over, and reports why.
	}
	if w.refusal == "" {
		klog.Info(noRetry(why))
	}
	w.refusal, w.decided = why, time.Now()
	return nil
}

// observeFailure is observe for a program that has failed before the wait. A shortage counts only if the error quotes it.
func (w *shortageWatch) observeFailure(ctx context.Context, failed error) *move {
	s, machines := w.s, w.s.Capabilities().Machines
	if machines == nil {
		return nil
	}
	ctx, cancel := poll.Within(ctx, pickLimit)
	defer cancel()
	groups, _ := machines.ListGroups(ctx) // Without them, the failure stands.
	shortages := quotedShortages(ctx, groups, failed.Error())
	if len(shortages) == 0 {
		return nil
	}
	var specErr, groupsErr error
	s.Spec, specErr = s.Kops.Client().ReadCluster(ctx)
	s.Groups, groupsErr = s.Kops.Client().ReadGroups(ctx)
	if specErr != nil || groupsErr != nil {
		w.latest, w.refusal = shortages, "kops did not return the cluster's spec"
		return nil
	}
	w.creation = time.Since(w.began)
	return w.observe(ctx, shortages)
}

func quotedShortages(ctx context.Context, groups []ready.MachineGroup, text string) (shortages []ready.Shortage) {
	for _, group := range groups {
		failed := group.LaunchFailure(ctx)
		firstSentence, _, _ := strings.Cut(failed.Message, ". ")
		if failed.Lacks != ready.NoLack && strings.Contains(step.OneLine(text), firstSentence) {
			shortages = append(shortages, ready.Shortage{Lacks: failed.Lacks, Text: "group " + group.Name + " cannot launch its machines: " + failed.Message, Final: true})
		}
	}
	return shortages
}

// widest returns the shortage that rules out the most places.
func widest(shortages []ready.Shortage) ready.Shortage {
	return slices.MaxFunc(shortages, func(a, b ready.Shortage) int { return cmp.Compare(a.Lacks, b.Lacks) })
}

// obstacle says why the cluster may not move away from a lack, or returns "". It asks the cloud nothing.
func (w *shortageWatch) obstacle(ctx context.Context, lacks ready.Lack) string {
	p := w.s.Plan
	needed := 2*w.creation + min(p.ValidationWait, bootAllowance)
	switch left, limited := run.TimeLeft(ctx); {
	case p.UpAttempts == 1:
		return "the job has --up-attempts=1"
	case zonesFixedBy(w.s) != "":
		return zonesFixedBy(w.s)
	case slices.Contains(p.Readiness.Warn, ready.Instances):
		return "--warn-gates has the instances gate"
	case p.Sweep != plan.SweepDelete:
		return "--sweep=" + p.Sweep + " would leave what kops does not delete of the first"
	case lacks == ready.GlobalQuota:
		return "the quota is not that of one region"
	case lacks == ready.RegionQuota && regionFixedBy(w.s) != "":
		return "the quota is the whole region's, and " + regionFixedBy(w.s)
	case limited && left < needed:
		return fmt.Sprintf("it would need %s, and the deadline leaves less", step.Round(needed))
	}
	return ""
}

// pickZones prefers other zones of the same region. If it finds none, it says why.
func (w *shortageWatch) pickZones(ctx context.Context, lacks ready.Lack) (zones []string, why string) {
	ctx, cancel := poll.Within(ctx, pickLimit)
	defer cancel()
	s, p, region := w.s, w.s.Plan, w.s.Record().Region
	request := p.ZoneRequest()
	request.Avoid = s.Resolved.Zones
	for _, group := range s.Groups { // kops, a template or an override may have chosen other types than the flags.
		request.MachineTypes = append(request.MachineTypes, strings.FieldsFunc(group.Spec.MachineType, func(r rune) bool { return r == ',' })...)
	}
	if lacks == ready.ZoneCapacity {
		near := request
		near.InRegion = region
		zones, err := p.Cloud.PickZones(ctx, near)
		if err == nil {
			return zones, ""
		}
		klog.V(1).Infof("picking other zones of %s: %s", region, step.OneLine(err.Error()))
		if fixed := regionFixedBy(s); fixed != "" {
			return nil, "it found too few other zones of " + region + " with the machine types, and " + fixed
		}
	}
	request.NotInRegion = region
	zones, err := p.Cloud.PickZones(ctx, request)
	if err != nil {
		klog.Warningf("picking zones outside %s: %s", region, step.OneLine(err.Error()))
		return nil, "it found no other region that answers and has the machine types"
	}
	// The search for earlier runs goes on without a region that it cannot read, unless the cluster is to be there.
	region = kops.RegionOf(p.CloudName, zones[0])
	if !isFreeIn(ctx, s, region) {
		return nil, "the cluster's name is not known to be free in " + region
	}
	return zones, ""
}

// isFreeIn checks what the tags show against the resources, since tags remain for a while after a deletion.
func isFreeIn(ctx context.Context, s *run.State, region string) bool {
	sweeper := s.Capabilities().Sweeper
	hits, err := sweeper.Locate(ctx, s.Plan.Name, []string{region})
	if err != nil || len(hits) == 0 {
		return err == nil
	}
	target := sweep.Target{Cluster: s.Plan.Name, Regions: hits, Roles: []sweep.Role{sweep.RoleGroup, sweep.RoleInstance, sweep.RoleNetwork}}
	listing, err := sweep.List(ctx, sweeper, target)
	return err == nil && len(listing.Evidence()) == 0
}

// whyNoRetry explains a first try that has ended with err. It returns "" unless capacity or quota was lacking.
func (w *shortageWatch) whyNoRetry(ctx context.Context, err error) string {
	switch {
	case err == nil || w.s.Standing != run.OwnRun:
		return ""
	case len(w.latest) > 0:
		return cmp.Or(w.refusal, w.obstacle(ctx, widest(w.latest).Lacks),
			fmt.Sprintf("the wait ended before a group had launched nothing for --capacity-wait=%s", w.s.Plan.CapacityWait))
	case w.creation == 0 && blamesShortage(ctx, err):
		return "what the cloud refused was not the launch of a group's machines"
	}
	return ""
}

// blamesShortage recognises the error of a kops or a Terraform that ran into a shortage itself.
func blamesShortage(ctx context.Context, err error) bool {
	d, _ := diagnose.Log(ctx, strings.NewReader("Error: "+err.Error())) // Without findings, the answer is no.
	return len(d.Findings) > 0 && (d.Findings[0].Rule == "quota" || d.Findings[0].Rule == "capacity")
}
