// Package compare finds what changed between a run that passed and one that failed.
package compare

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/runfiles"
)

// A Part is something that two runs can differ in.
type Part string

// The parts, besides the versions.
const (
	Image          Part = "image"
	Zones          Part = "zones"
	MachineTypes   Part = "machine types"
	ClusterSpec    Part = "cluster spec"
	InstanceGroups Part = "instance groups"
	AddonImages    Part = "add-on images"
	Tests          Part = "tests"
	StepTimes      Part = "step times"
)

// A Result is what differs between two runs. No list is nil.
type Result struct {
	Green          string          `json:"green"`
	Red            string          `json:"red"`
	Versions       []VersionChange `json:"versions"`
	Machines       []Change        `json:"machines"`
	ClusterSpec    []Change        `json:"clusterSpec"`
	InstanceGroups []Change        `json:"instanceGroups"`
	AddonImages    []Change        `json:"addonImages"`
	NewFailures    []NewFailure    `json:"newFailures"`
	SlowerSteps    []SlowerStep    `json:"slowerSteps"`
	// Unchanged are the parts that were compared in full, and have no entry above.
	Unchanged   []Part `json:"unchanged"`
	NotCompared []Gap  `json:"notCompared"`
}

// A Change is a value that differs. A side that does not set the value is empty.
type Change struct {
	Path  string `json:"path"`
	Green string `json:"green,omitempty"`
	Red   string `json:"red,omitempty"`
}

// A Gap says why a part, or some of it, was not compared.
type Gap struct {
	Part   Part   `json:"part"`
	Reason string `json:"reason"`
}

// Differences counts the entries of all the parts.
func (r Result) Differences() int {
	return len(r.Versions) + len(r.Machines) + len(r.ClusterSpec) + len(r.InstanceGroups) + len(r.AddonImages) + len(r.NewFailures) + len(r.SlowerSteps)
}

// A fact is a value of one run, or the reason why it is unknown.
type fact[T any] struct {
	value T
	err   error
}

func factOf[T any](value T, err error) fact[T] { return fact[T]{value, err} }

// facts are all that is read from one run.
type facts struct {
	metadata fact[map[string]string]
	cluster  fact[*node]
	groups   fact[*node]
	addons   fact[addons]
	trace    fact[trace]
	tests    fact[results]
	versions map[Part]fact[string]
}

func read(ctx context.Context, run runfiles.Run, redactor *redact.Redactor) *facts {
	f := &facts{}
	var wg sync.WaitGroup
	wg.Go(func() { f.metadata = factOf(run.Metadata()) })
	wg.Go(func() { f.cluster = factOf(readCluster(run.Artifacts, redactor)) })
	wg.Go(func() { f.groups = factOf(readGroups(run.Artifacts, redactor)) })
	wg.Go(func() { f.addons = factOf(readAddons(run.Artifacts)) })
	f.trace = factOf(readTrace(ctx, run.Artifacts))
	f.tests = factOf(readResults(ctx, run.Artifacts, f.trace.value.reports, redactor))
	wg.Wait()
	f.versions = f.findVersions(run.Job)
	return f
}

// Runs compares two runs that are folders. What it cannot read goes in NotCompared, so it fails only if ctx ends.
func Runs(ctx context.Context, green, red runfiles.Run, redactor *redact.Redactor) (Result, error) {
	var g *facts
	var wg sync.WaitGroup
	wg.Go(func() { g = read(ctx, green, redactor) })
	r := read(ctx, red, redactor)
	wg.Wait()

	result := Result{Green: green.Name, Red: red.Name, Unchanged: []Part{}, NotCompared: []Gap{}}
	result.Versions = compareVersions(&result, g, r)
	result.Machines = slices.Concat(
		comparePart(&result, Image, g.byRole(imageField), r.byRole(imageField), whole(byRoleChanges("image"))),
		comparePart(&result, Zones, g.zones(), r.zones(), whole(zoneChanges)),
		comparePart(&result, MachineTypes, g.byRole(machineTypeField), r.byRole(machineTypeField), whole(byRoleChanges("machine type"))),
	)
	if result.Machines == nil {
		result.Machines = []Change{}
	}
	result.ClusterSpec = comparePart(&result, ClusterSpec, g.normalCluster(), r.normalCluster(), whole(treeChanges))
	result.InstanceGroups = comparePart(&result, InstanceGroups, g.normalGroups(), r.normalGroups(), whole(groupChanges))
	result.AddonImages = comparePart(&result, AddonImages, g.addons, r.addons, addonChanges)
	result.NewFailures = comparePart(&result, Tests, g.tests, r.tests, newFailures)
	result.SlowerSteps = comparePart(&result, StepTimes, g.trace, r.trace, slowerSteps)
	return result, context.Cause(ctx)
}

// comparePart calls differ if both sides are known, and notes the part as unchanged or not compared. Besides the
// differences, differ returns the reasons why it left something out.
func comparePart[T, D any](result *Result, part Part, green, red fact[T], differ func(green, red T) ([]D, []string)) []D {
	var found []D
	gaps := reasons(green.err, red.err)
	if len(gaps) == 0 {
		found, gaps = differ(green.value, red.value)
	}
	for _, reason := range gaps {
		result.NotCompared = append(result.NotCompared, Gap{part, reason})
	}
	if len(found)+len(gaps) == 0 {
		result.Unchanged = append(result.Unchanged, part)
	}
	return append([]D{}, found...)
}

// whole adapts a comparison that leaves nothing out.
func whole[T, D any](differ func(green, red T) []D) func(T, T) ([]D, []string) {
	return func(green, red T) ([]D, []string) { return differ(green, red), nil }
}

// reasons says which side each error is from.
func reasons(green, red error) []string {
	if green != nil && red != nil && green.Error() == red.Error() {
		return []string{reason("both runs", green)}
	}
	var found []string
	if green != nil {
		found = append(found, reason("GREEN", green))
	}
	if red != nil {
		found = append(found, reason("RED", red))
	}
	return found
}

func reason(side string, err error) string {
	return fmt.Sprintf("in %s, %s", side, strings.ReplaceAll(err.Error(), "\n", "; "))
}

// allKeys returns the keys that either map has, in order.
func allKeys[V any](a, b map[string]V) []string {
	return sortedSet(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))
}

func sortedSet(items []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

func mapChanges(green, red map[string]string) []Change {
	var changes []Change
	for _, key := range allKeys(green, red) {
		if green[key] != red[key] {
			changes = append(changes, Change{key, green[key], red[key]})
		}
	}
	return changes
}
