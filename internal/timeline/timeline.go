// Package timeline is the record of what went wrong with a cluster, and when, while a run was using it.
package timeline

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/runfiles"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// The artifact, the version of its format, and the folder of the logs that were fetched as an interval began.
const (
	FileName   = "timeline.json"
	FileFormat = 1
	LogsDir    = "timeline"
)

// maxFile is several times what the monitor writes at its limit.
const maxFile = 32 << 20

// A Kind is what was wrong in an interval. Its value is stored.
type Kind string

// The kinds of interval.
const (
	// MachineReclaimed is the cloud's own decision, and MachineStopped anybody else's.
	MachineReclaimed Kind = "machine-reclaimed"
	MachineStopped   Kind = "machine-stopped"
	APIDown          Kind = "api-down"
	// StaleName is while the API server answers, but this machine's resolver holds its old address.
	StaleName    Kind = "stale-name"
	NodeNotReady Kind = "node-not-ready"
	NodePressure Kind = "node-pressure"
	// NodeLeft takes no time.
	NodeLeft Kind = "node-left"
	// Restart lasts from a container's exit until it is ready again.
	Restart   Kind = "container-restart"
	NoReplica Kind = "no-ready-replica"
)

// Kinds lists each kind before those that it can cause.
var Kinds = []Kind{MachineReclaimed, MachineStopped, NodeNotReady, NodePressure, NodeLeft, APIDown, StaleName, Restart, NoReplica}

// An Interval is a time in which one thing was wrong.
type Interval struct {
	Kind Kind `json:"kind"`
	// Subject is a node, a Deployment or a pod. It is empty for the API server.
	Subject   string `json:"subject,omitempty"`
	Container string `json:"container,omitempty"`
	// Reason is the kubelet's, the cloud's or the failed request's, as the interval began.
	Reason string    `json:"reason,omitempty"`
	Start  time.Time `json:"start"`
	End    time.Time `json:"end"`
	// Ongoing is set if End is only the last time that anything looked.
	Ongoing bool `json:"ongoing,omitempty"`
	// Upgrade is set if the interval began in Upgrade, which replaces machines on purpose.
	Upgrade bool `json:"upgrade,omitempty"`
	// ControlPlane is set if the machine that was stopped or reclaimed was no worker.
	ControlPlane bool `json:"controlPlane,omitempty"`
	// Minor is set if few tests depend on the subject.
	Minor bool `json:"minor,omitempty"`
	// Logs is the folder among the artifacts that has the machine's logs from that time, or "".
	Logs string `json:"logs,omitempty"`
}

// Duration is how long the interval lasted, as far as that is known.
func (i Interval) Duration() time.Duration { return i.End.Sub(i.Start) }

// Meets reports whether two intervals share a moment.
func (i Interval) Meets(other Interval) bool {
	return !other.Start.After(i.End) && !other.End.Before(i.Start)
}

// What is a clause, such as "node a was not ready".
func (i Interval) What() string {
	switch i.Kind {
	case MachineReclaimed:
		return "the cloud reclaimed the machine of node " + i.Subject
	case MachineStopped:
		return "the machine of node " + i.Subject + " was stopped"
	case APIDown:
		return "the API server did not answer"
	case StaleName:
		return "this machine's resolver held the API server's old address"
	case NodeNotReady:
		return "node " + i.Subject + " was not ready"
	case NodePressure:
		return "node " + i.Subject + " was under pressure"
	case NodeLeft:
		return "node " + i.Subject + " left the cluster"
	case Restart:
		return "container " + i.Container + " of pod " + i.Subject + " was restarting"
	case NoReplica:
		return "deployment " + i.Subject + " had no ready replica"
	}
	return strings.TrimSpace(string(i.Kind) + " " + i.Subject)
}

// When is the start in UTC and the duration, as in "14:02:10, 25s".
func (i Interval) When() string {
	start, lasted := i.Start.UTC().Format(time.TimeOnly), step.Round(i.Duration())
	switch {
	case i.Ongoing:
		return fmt.Sprintf("%s, at least %s", start, lasted)
	case lasted == 0:
		return start
	}
	return fmt.Sprintf("%s, %s", start, lasted)
}

func (i Interval) String() string {
	text := i.What() + " (" + i.When() + ")"
	if i.Reason != "" {
		text += ": " + i.Reason
	}
	return text
}

// A Period is a time in which one call was watching.
type Period struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
}

// A File is the timeline of all calls of one run.
type File struct {
	Format  int      `json:"format"`
	Watched []Period `json:"watched"`
	// Intervals are in the order in which they were noticed.
	Intervals []Interval `json:"intervals"`
	// Omitted counts the intervals beyond the limit.
	Omitted int `json:"omitted,omitempty"`
}

// Read reads the timeline among a run's artifacts.
func Read(artifacts fs.FS) (File, error) {
	var file File
	err := runfiles.ParseUpTo(maxFile, artifacts, FileName, func(data []byte) error { return json.Unmarshal(data, &file) })
	if err != nil {
		return File{}, err
	}
	if file.Format != FileFormat {
		return File{}, fmt.Errorf("it is not of format %d", FileFormat)
	}
	return file, nil
}

// Unplanned returns the intervals that were no part of an upgrade, the earliest first.
func (f File) Unplanned() []Interval {
	return ByStart(slices.DeleteFunc(slices.Clone(f.Intervals), func(i Interval) bool { return i.Upgrade }))
}

// ByStart sorts intervals in place, and returns them.
func ByStart(intervals []Interval) []Interval {
	slices.SortStableFunc(intervals, func(a, b Interval) int { return a.Start.Compare(b.Start) })
	return intervals
}

// Total is the time in which at least one of the intervals lasted.
func Total(intervals []Interval) time.Duration {
	var total time.Duration
	var counted time.Time
	for _, i := range ByStart(slices.Clone(intervals)) {
		if i.Start.After(counted) {
			counted = i.Start
		}
		if i.End.After(counted) {
			total += i.End.Sub(counted)
			counted = i.End
		}
	}
	return total
}

// Texts describes each interval.
func Texts(intervals []Interval) []string {
	var texts []string
	for _, i := range intervals {
		texts = append(texts, i.String())
	}
	return texts
}
