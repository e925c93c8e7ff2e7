package test

import (
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/awsgate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/isolate"
)

var replayFlag = flag.String("replay", "quick", "the replays to run: quick, all, or a regular expression for FLOW/EFFECT:SERVICE:OPERATION")

// A replay is a flow with one call refused, written FLOW/EFFECT:SERVICE:OPERATION.
type replay string

func (r replay) parts() (flow, effect, call string) {
	flow, spec, _ := strings.Cut(string(r), "/")
	effect, call, _ = strings.Cut(spec, ":")
	return flow, effect, call
}

// A shard is the work of one scenario: the flows that it records, and then its replays.
type shard struct {
	name    string
	record  []string
	replays []replay
}

// replaysPerShard is large enough to spread the cost of each shard's cluster, and small enough to fit in scenarioLimit.
const replaysPerShard = 10

// quickShards inject faults only into calls that the flows always make, regardless of timing.
var quickShards = []shard{
	{"1", []string{"before-up", "bare-down"}, []replay{
		"before-up/deny:iam:ListRoles", "before-up/fail:route53:ListResourceRecordSets",
		"bare-down/deny:autoscaling:DescribeAutoScalingGroups", "bare-down/fail:s3:GetBucketTagging",
	}},
	{"2", []string{"down", "janitor"}, []replay{
		"down/deny:ec2:DescribeVolumes", "down/fail:iam:DeleteRole",
		"janitor/deny:sqs:ListQueueTags", "janitor/deny:s3:DeleteObjects",
	}},
}

// An outcome is how a replay ended.
type outcome string

const (
	passedClean outcome = "passed and left nothing"
	failedTruly outcome = "failed, and a healthy Down left nothing"
	notHit      outcome = "did not make the call"
	brokeRule   outcome = "broke a rule"
)

// shardResults are what a scenario's process passes to its parent, in a file.
type shardResults struct {
	Calls    map[string][]string
	Outcomes map[replay]outcome
}

func newShardResults() shardResults {
	return shardResults{map[string][]string{}, map[replay]outcome{}}
}

// TestReplay records the calls that each flow makes when healthy, and runs it again with each call denied and with it failing.
func TestReplay(t *testing.T) {
	t.Parallel()
	results := newShardResults()
	if *replayFlag == "quick" {
		runShards(t, "quick", quickShards, results)
	} else {
		pattern, err := regexp.Compile(*replayFlag)
		if err != nil {
			t.Fatalf("-replay: %v", err)
		}
		recording := shard{name: "flows"}
		for _, f := range flows {
			recording.record = append(recording.record, f.name)
		}
		runShards(t, "record", []shard{recording}, results)
		shards := planShards(results.Calls, func(r replay) bool { return *replayFlag == "all" || pattern.MatchString(string(r)) })
		if len(shards) == 0 && len(results.Calls) > 0 && !isolate.Inside() {
			t.Errorf("-replay=%s matches no recorded call", pattern)
		}
		runShards(t, "replay", shards, results)
	}
	if !isolate.Inside() {
		results.summarize(t)
	}
}

func planShards(calls map[string][]string, wanted func(replay) bool) (shards []shard) {
	for _, f := range flows {
		var replays []replay
		for _, call := range calls[f.name] {
			for _, effect := range []fault.Effect{fault.Deny, fault.Fail} {
				if r := replay(fmt.Sprintf("%s/%s:%s", f.name, effect, call)); wanted(r) {
					replays = append(replays, r)
				}
			}
		}
		for part := range slices.Chunk(replays, replaysPerShard) {
			shards = append(shards, shard{name: fmt.Sprint(len(shards) + 1), replays: part})
		}
	}
	return shards
}

// runShards runs each shard as a scenario, waits for them all, and adds what they found to results.
// A scenario's own process reads the same files, and so plans the same shards.
func runShards(t *testing.T, stage string, shards []shard, results shardResults) {
	file := func(s shard) string { return program("replay-" + stage + "-" + s.name + ".json") }
	t.Run(stage, func(t *testing.T) {
		for _, s := range shards {
			t.Run(s.name, func(t *testing.T) {
				scenario(t, withBucket(replayStore), func(w *world) {
					own := newShardResults()
					defer func() { w.check(safefile.WriteJSON(file(s), own, 0o644)) }()
					s.run(w, own)
				})
			})
		}
	})
	for _, s := range shards {
		_ = safefile.ReadJSON(file(s), &results) // A shard that wrote none has failed or was skipped, and has said so.
	}
}

func (results shardResults) summarize(t *testing.T) {
	counts := map[outcome]int{}
	for _, r := range slices.Sorted(maps.Keys(results.Outcomes)) {
		o := results.Outcomes[r]
		if counts[o]++; o == notHit || o == brokeRule {
			t.Logf("%s %s", r, o)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(results.Calls)) {
		t.Logf("%s makes %d distinct calls: %s", name, len(results.Calls[name]), strings.Join(results.Calls[name], " "))
	}
	t.Logf("%d replays ran", len(results.Outcomes))
	for _, o := range []outcome{passedClean, failedTruly, notHit, brokeRule} {
		t.Logf("%5d %s", counts[o], o)
	}
	// Some calls depend on timing: the dump times out, and the sweeper deletes only what kops has not deleted yet.
	tolerated := max(2, len(results.Outcomes)/10)
	if *replayFlag == "quick" {
		tolerated = 0
	}
	if counts[notHit] > tolerated {
		t.Errorf("%d replays never triggered their fault, and timing explains at most %d", counts[notHit], tolerated)
	}
}

// subtest runs body in a fresh working directory. If it fails, only the output of its own commands is shown.
func (w *world) subtest(name string, body func(*world)) bool {
	return w.TB.(*testing.T).Run(name, func(t *testing.T) {
		body(&world{TB: t, Sandbox: w.Sandbox, ctx: w.ctx, work: w.TempDir()})
	})
}

func (s shard) run(w *world, results shardResults) {
	account := w.saveReplayAccount()
	for _, f := range flows {
		if slices.Contains(s.record, f.name) {
			w.subtest(f.name+"/healthy", func(w *world) { results.Calls[f.name] = account.record(w, f) })
		}
		for _, r := range s.replays {
			name, effect, call := r.parts()
			if name == f.name && !w.subtest(string(r), func(w *world) { results.Outcomes[r] = account.replay(w, f, effect, call) }) {
				results.Outcomes[r] = brokeRule
			}
		}
	}
}

// record runs a flow with no fault, and returns its distinct calls.
func (a replayAccount) record(w *world, f flow) (names []string) {
	foreign := a.restore(w, f)
	passed, calls := f.run(w, healthyLimit)
	if left, lost := w.compare(foreign); !passed || len(left)+len(lost) > 0 {
		w.Fatalf("passed: %t\nleft: %v\ndeleted, and foreign: %v", passed, left, lost)
	}
	kopsDeleted := slices.ContainsFunc(calls, func(c awsgate.Call) bool { return c.App == "" && strings.HasPrefix(c.Operation, "Delete") })
	if kopsDeleted != f.runsKops {
		w.Errorf("kops deleted something: %t, want %t", kopsDeleted, f.runsKops)
	}
	for _, call := range calls {
		names = append(names, call.String())
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// replay runs a flow with one call refused, and checks the account afterwards.
func (a replayAccount) replay(w *world, f flow, effect, call string) outcome {
	var foreign []emulated.Resource
	var passed, hit bool
	// If a run fails without triggering the fault, it timed out on a busy machine, so retry with more time.
	for _, limit := range []time.Duration{f.limit, healthyLimit} {
		foreign = a.restore(w, f)
		injection := w.injectOne(effect + ":" + call)
		var calls []awsgate.Call
		passed, calls = f.run(w, limit)
		injection.Remove()
		hit = injection.Hits() > 0
		if !hit && slices.ContainsFunc(calls, func(c awsgate.Call) bool { return c.String() == call }) {
			w.Fatal("the call was made and not refused")
		}
		if passed || hit {
			break
		}
	}
	if !passed && !hit {
		w.Error("it failed without meeting the fault")
	}

	left, lost := w.compare(foreign)
	if passed && len(left) > 0 {
		w.Errorf("it passed, and left %d resources: %v", len(left), left)
	}
	if len(lost) > 0 {
		w.Errorf("it deleted what is foreign: %v", lost)
	}
	if len(left) > 0 {
		again, _ := w.downWithin(healthyLimit)
		if left, lost := w.compare(resourcesExcept(foreign, lost)); !again || len(left)+len(lost) > 0 {
			w.Errorf("a later healthy Down passed: %t\nleft: %v\ndeleted, and foreign: %v", again, left, lost)
		}
	}
	switch {
	case !hit:
		return notHit
	case passed:
		return passedClean
	}
	return failedTruly
}
