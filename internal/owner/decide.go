package owner

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// DefaultTTL is longer than the longest kops job, which takes ten and a half hours.
const DefaultTTL = 12 * time.Hour

// Starting is how long a run that is creating its cluster may have only buckets or a network.
const Starting = 15 * time.Minute

// A Caller is a call that wants to delete or change a cluster. The zero value is the janitor.
type Caller struct {
	// Job, Pull and Build are spelt as in tags. Each may be "".
	Job, Pull, Build string
	// Supersedes is set if the job's earlier builds have been aborted, even if they still run.
	Supersedes bool

	// Run is the run that this machine's record names for the call, or "".
	Run string
	// Bound is set if the call belongs to that run, and so means no other run's cluster.
	Bound bool
	// Ended is set once that run's cluster has been deleted.
	Ended bool
	// LostTags is set if that run's spec was replaced by one without the run's tags.
	LostTags bool

	// Creates is set for Up, which needs the whole name for itself.
	Creates bool
	// Force is set if the user insists, and IgnoreExpiry if the janitor is forced.
	Force, IgnoreExpiry bool
}

// A Right is what a caller may do with a cluster.
type Right int

// Only the last three let the caller delete or change anything.
const (
	// Undecided means that the evidence is incomplete.
	Undecided Right = iota
	// Absent means that nothing has the name.
	Absent
	Foreign
	Own
	Abandoned
	Forced
)

// A Verdict is the answer of Decide.
type Verdict struct {
	Right Right
	// Makers are those whose resources the right covers, the newest first.
	Makers []Maker
	// Other is a maker whose cluster the caller must leave alone, or nil. It may come with the right Own.
	Other *Maker
	// Reason says why the caller must leave it alone.
	Reason string
	// InUse is set if the only reason is that a call is using it.
	InUse bool
}

// Allows reports whether the caller may delete or change the resources that the verdict covers.
func (v Verdict) Allows() bool { return v.Right >= Own }

// Excludes reports whether a resource is of a maker that the verdict does not cover, such as one who came later.
func (v Verdict) Excludes(e Evidence) bool {
	if Run(e.Tags) == "" && !e.Labelled {
		return false
	}
	return !slices.ContainsFunc(v.Makers, func(m Maker) bool { return m.id == makerOf(e) })
}

// Decide is the one rule of ownership. A caller may delete or change a cluster only if it is the caller's own, it is
// an abandoned e2e cluster, or the user insists. now is the cloud's time, or zero if that is unknown.
func Decide(caller Caller, cluster Cluster, now time.Time) Verdict {
	makers := cluster.makers()
	if cluster.Unleased != "" && !caller.Bound {
		return Verdict{Right: Foreign, Other: &makers[0], Reason: "it is in the project " + cluster.Unleased + ", which this run has not leased"}
	}
	if caller.Force && len(makers) > 0 {
		return Verdict{Right: Forced, Makers: makers}
	}
	if !caller.Creates {
		if verdict, found := decideOwn(caller, makers); found {
			return verdict
		}
	}

	verdict := Verdict{Right: Abandoned, Makers: makers}
	for _, m := range makers {
		reason := reasonToSpare(caller, cluster, m, now)
		if reason != "" {
			return Verdict{Right: Foreign, Other: &m, Reason: reason}
		}
		if caller.owns(m) {
			verdict.Right = Own
		}
	}
	for _, m := range makers {
		isAborted := caller.Supersedes && caller.isLaterBuildThan(m, cluster.Name)
		if m.isInUse(now) && !isAborted {
			return Verdict{Right: Foreign, Other: &m, Reason: "a running call is using it", InUse: true}
		}
	}
	switch {
	case cluster.Incomplete:
		return Verdict{Right: Undecided}
	case len(makers) == 0:
		return Verdict{Right: Absent}
	}
	return verdict
}

// decideOwn reports whether the caller has a cluster of its own under the name. Such a caller needs no complete
// evidence, since it then deletes only what has its tags.
func decideOwn(caller Caller, makers []Maker) (Verdict, bool) {
	verdict := Verdict{Right: Own}
	for _, m := range makers {
		switch {
		case caller.owns(m):
			verdict.Makers = append(verdict.Makers, m)
		case m.hasCluster && verdict.Other == nil:
			verdict.Other, verdict.Reason = &m, "it is not this run's"
		}
	}
	recordVouches := caller.Bound && caller.Run != "" && !caller.Ended
	if !recordVouches {
		return verdict, len(verdict.Makers) > 0
	}
	// The run's resources need not be among the evidence.
	verdict.Makers = append(verdict.Makers, Maker{id: caller.Run, RunInfo: RunInfo{Run: caller.Run}})
	if caller.LostTags {
		verdict.Makers = append(verdict.Makers, Maker{id: person}, Maker{id: upstream})
	}
	return verdict, true
}

func (c Caller) owns(m Maker) bool {
	if m.Run == "" {
		// Once its spec has lost the tags, the run's resources look like a person's or upstream's.
		return c.LostTags && m.id != nobody
	}
	if m.Run == c.Run {
		return true
	}
	return !c.Bound && c.IsSameBuild(m.RunInfo)
}

// IsSameBuild reports whether a run is of the caller's job, pull request and build.
func (c Caller) IsSameBuild(run RunInfo) bool {
	return c.Job != "" && c.Build != "" && run.Job == c.Job && run.Pull == c.Pull && run.build() == c.Build
}

// reasonToSpare says why the caller must leave a maker's resources alone. If it returns "", they may be deleted unless
// a call is using them. The first case that matches decides.
func reasonToSpare(caller Caller, cluster Cluster, m Maker, now time.Time) string {
	switch {
	case m.hasOnlyLock() && !caller.Bound:
		return "" // Its cluster has been deleted by other means.
	case m.Protection != "":
		return "it is tagged " + m.Protection
	case caller.owns(m):
		return ""
	case m.id == nobody && cluster.hasE2ECluster():
		return "" // Controllers do not pass on the run's tags.
	case caller.Bound:
		return "it is not this run's"
	case caller.Creates && m.isBareLeftovers(now):
		return "" // They are no cluster, and are in the way of the new one.
	case m.id == nobody && !m.Live && cluster.HasE2ETags():
		return "" // They are what the controllers of a deleted e2e cluster left.
	case !m.E2E():
		return "no e2e run made it"
	case caller.IgnoreExpiry, caller.isLaterRunThan(m, cluster.Name):
		return "" // The janitor is forced, or the job has moved on to a later run.
	case now.IsZero():
		return "the cloud's time is unknown, so it may not have expired"
	case m.Expires.IsZero():
		return "its age is unknown"
	case now.After(m.Expires):
		return ""
	case caller.isOfSameJob(m, cluster.Name):
		return "another build of this job made it, and that is not known to be an earlier one"
	case m.Job == "":
		return "it belongs to another run and has not expired"
	}
	return "it belongs to a run of " + m.Job + " that has not expired"
}

// isOfSameJob takes the pull request of upstream's deployer from the cluster's default name, since no tag has it.
func (c Caller) isOfSameJob(m Maker, cluster string) bool {
	if c.Job == "" || c.Job != m.Job {
		return false
	}
	if m.id == upstream {
		return c.Pull == "" || strings.HasPrefix(cluster, "pr"+c.Pull+"-")
	}
	return c.Pull == m.Pull
}

// isLaterRunThan reports whether an earlier run of the caller's job and pull request made the resources.
func (c Caller) isLaterRunThan(m Maker, cluster string) bool {
	if _, numeric := compareBuilds(c.Build, m.build()); numeric {
		return c.isLaterBuildThan(m, cluster)
	}
	// Up begins a run. Any other call may be the late call of an older build, unless the job has no builds.
	hasNoBuilds := c.Build == "" && m.build() == ""
	return c.isOfSameJob(m, cluster) && (c.Creates || hasNoBuilds || m.id == upstream)
}

func (c Caller) isLaterBuildThan(m Maker, cluster string) bool {
	order, _ := compareBuilds(c.Build, m.build())
	return order > 0 && c.isOfSameJob(m, cluster)
}

func compareBuilds(a, b string) (order int, numeric bool) {
	first, errA := strconv.ParseUint(a, 10, 64)
	second, errB := strconv.ParseUint(b, 10, 64)
	if errA != nil || errB != nil {
		return 0, false
	}
	return cmp.Compare(first, second), true
}
