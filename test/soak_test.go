package test

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/google"
)

var (
	seeds     = flag.Int("seeds", 0, "how many seeds of random faults TestSoak runs")
	firstSeed = flag.Int("first-seed", 0, "the first of those seeds")
)

func TestSoak(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), drawCase(seed).run)
	}
}

func TestKeptSoakCases(t *testing.T) {
	long(t)
	t.Parallel()
	for name, c := range keptCases {
		t.Run(name, c.run)
	}
}

func (c soakCase) run(t *testing.T) {
	config := sandbox.Config{Terminate: time.Second}
	if c.upgrades {
		config = withOlderKubernetes(t, config)
	}
	onCloud := scenario
	if c.cloud == soakGCE {
		onCloud = gceScenario
	}
	if cloud, isSmall := c.cloud.small(); isSmall {
		config = cloud.config()
	}
	onCloud(t, config, func(w *world) {
		w.Log(c)
		s := &soak{world: w, soakCase: c}
		s.addForeign()
		s.injectFaults()
		s.runJob()
	})
}

// A soak is one run of a case.
type soak struct {
	*world
	soakCase
	// rules may be reported as the cause.
	rules             []string
	mustFail, mayLeak bool
	// limits are flags that end a wait which a fault would use up.
	limits      []string
	rollArgs    string
	clearFaults []func()
	// signal is the fault whose signals are still to be sent, or nil.
	signal *drawnFault
}

// addForeign creates the resources that must survive.
func (s *soak) addForeign() {
	switch s.cloud {
	case soakAzure:
		group := "resourceGroups/a" + smallName
		s.check(s.Azure.Add(group, `{"location": "uksouth", "tags": {"KubernetesCluster": "a`+smallName+`"}}`))
		s.check(s.Azure.Add(group+"/providers/Microsoft.Compute/disks/theirs", `{"location": "uksouth"}`))
	case soakOcean:
		s.post("volumes", `{"name": "my-data", "region": "nyc1"}`)
		s.post("load_balancers", `{"name": "unused", "region": "nyc1"}`)
	case soakGCE:
		for _, otherCluster := range []string{"a" + localName, localName + "2"} {
			s.gceMaker(otherCluster).withNetwork().everything()
		}
	case soakAWS:
		for _, otherCluster := range []string{"a" + clusterName, clusterName + "2"} {
			in := s.maker(otherCluster, awscloud.OwnedTags(otherCluster))
			*in.serial = len(otherCluster) + int(otherCluster[0])
			recipes["iam-role"](in.network())
		}
		s.records("sub." + clusterName)
	}
	s.check(s.Baseline(s.ctx))
}

func (s *soak) injectFaults() {
	for _, drawn := range s.faults {
		f := soakFaultNamed(drawn.name)
		if drawn.lasts == 0 {
			s.rules, s.mayLeak = append(s.rules, f.rules...), s.mayLeak || f.leaks
			s.mustFail = s.mustFail || f.rules != nil && !f.survivable
			if f.rules != nil && f.passing {
				s.limits = append(s.limits, ampleWait)
			}
		}
		s.rollArgs += f.rollArgs
		switch {
		case f.fault == "":
			s.Fatalf("no fault is named %s", drawn.name)
		case f.signals != nil:
			s.signal = &drawn
		case f.prepare != nil:
			f.prepare(s.world)
		case strings.HasPrefix(string(f.fault), deniedPrefix):
			s.deny(string(f.fault))
		default:
			s.Faults.Add(f.fault, drawn.lasts)
			s.clearFaults = append(s.clearFaults, func() { s.Faults.Clear(f.fault) })
		}
	}
}

// deny also gives the job a deadline, because kops retries a denied task for ten minutes.
func (s *soak) deny(rule string) {
	deadline := "--deadline=150s"
	if s.upgrades || s.picksZones {
		deadline = "--deadline=330s"
	} else if s.downloads {
		deadline = "--deadline=210s"
	}
	s.limits = append(s.limits, ampleWait, deadline, "--grace-period=60s")
	s.clearFaults = append(s.clearFaults, s.inject(rule))
}

// createArgs is the --create-args flag.
func (s *soak) createArgs() string {
	args := smallArgs
	if s.cloud == soakGCE {
		args = gceArgs
	}
	if cloud, isSmall := s.cloud.small(); isSmall {
		args = "--create-args=--zones=" + cloud.zone + " --node-count=2"
	}
	if s.picksZones {
		args = regexp.MustCompile(`--zones=\S+ `).ReplaceAllString(args, "")
	}
	if s.upgrades {
		args += " --node-count=1"
	}
	return args
}

// flags are those of every call.
func (s *soak) flags() []string {
	flags := []string{s.createArgs(), "--validation-wait=5m", "--capacity-wait=5s", "--dump-timeout=8s", "--delete-timeout=45s"}
	if s.cloud == soakGCE {
		flags = append(flags, "--cloud-provider=gce", "--gcp-project="+google.Project)
	}
	if cloud, isSmall := s.cloud.small(); isSmall {
		flags = append(flags, "--cloud-provider="+cloud.name, "--cluster-name="+smallName,
			"--env=KOPS_STATE_STORE="+cloud.store, "--env=KOPS_FEATURE_FLAGS=Azure")
	}
	if s.downloads {
		flags = append(flags, "--kops-binary-path=", "--kops-version-marker="+kopsMarker, "--kubernetes-version="+latestStable)
	}
	if s.upgrades {
		flags = append(flags, "--kubernetes-version=1.33.4")
	}
	return append(flags, s.limits...)
}

// runJob makes the calls as a script would: it stops at the first that fails, but always calls Down.
func (s *soak) runJob() {
	s.setenv("BUILD_ID=1")
	verbs := [][]string{{"--up"}, {"--test=exec", "--", "true"}}
	if s.downloads {
		verbs[1] = []string{"--test=kops", "--", "--test-package-marker=stable.txt", "--parallel=2"}
	}
	if s.upgrades {
		verbs = slices.Insert(verbs, 1, []string{"--upgrade-kubernetes-version=1.34.3", quickRoll + s.rollArgs})
	}
	var passed, deleted bool
	if s.separate {
		passed = !slices.ContainsFunc(verbs, func(verb []string) bool { return !s.call(verb...) })
		deleted = s.call("--down")
	} else {
		passed = s.call(append([]string{"--down"}, slices.Concat(verbs...)...)...)
		deleted = passed
	}
	if passed && deleted && s.mustFail {
		s.Error("the job passed")
	}
	// The cluster must be gone, at the latest after the next run, and every other resource must remain.
	if !deleted && s.mayLeak {
		for _, clear := range s.clearFaults {
			clear()
		}
		s.setenv("BUILD_ID=2")
		next := append(s.flags(), s.createArgs(), "--up", "--down")
		s.briefUp("", unbooted(next...)).reachesKops()
	}
	s.expectClean()
}

// call reports whether the call passed. If it did not, it checks that the reported cause is one of the faults.
func (s *soak) call(verbs ...string) (passed bool) {
	// Signals go to the deployer itself, since the shim cannot pass SIGKILL on.
	job := s.start(append([]string{"kubetest2-kops"}, small(append(s.flags(), verbs...)...)[2:]...)...)
	s.signalWhenDue(job)
	code, hasArtifacts := job.wait(), !slices.Contains(s.rules, "disk")
	switch {
	case code == 0:
		if slices.Contains(verbs, "--test=kops") {
			job.says(`6 Passed`)
		}
	case s.rules == nil:
		s.Errorf("exit %d", code)
	case code == 128+int(syscall.SIGKILL):
		// After SIGKILL the log just stops, so the diagnosis must come from the artifacts.
		if endsWithinVerb(job.output()) && hasArtifacts {
			s.expectTopFinding(s.artifactPath(""), s.rules)
		}
	default:
		s.expectTopFinding(s.write("log", "%s", job.output()), s.rules)
		if hasArtifacts {
			if own := s.metadata()["failure-rule"]; own != "" && !slices.Contains(s.rules, own) || own == "" && code < 128 {
				s.Errorf("the run's own finding is %q, want one of %q", own, s.rules)
			}
		}
	}
	return code == 0
}

// signalWhenDue returns when it has sent the case's signals, or the call has ended.
func (s *soak) signalWhenDue(job *process) {
	if s.signal == nil {
		return
	}
	for !strings.Contains(job.output(), s.signal.after) {
		if job.endsWithin(50 * time.Millisecond) {
			return
		}
	}
	if !job.endsWithin(s.signal.delay) {
		job.signal(soakFaultNamed(s.signal.name).signals...)
	}
	s.signal = nil
}

var causeInJSON = regexp.MustCompile(`"rule": "([\w-]+)"`)

// expectTopFinding checks the top finding that explain reports for a log or an artifacts directory.
func (w *world) expectTopFinding(source string, rules []string) {
	w.Helper()
	cause := causeInJSON.FindStringSubmatch(w.start("kops-e2e", "explain", "-o", "json", source).passes().output())
	if cause == nil || !slices.Contains(rules, cause[1]) {
		w.Errorf("the cause in %s is %q, want one of %q", source, cause, rules)
	}
}

// endsWithinVerb reports whether a log stops after a step of Up or Down, and before that verb's result.
func endsWithinVerb(log string) bool {
	return slices.ContainsFunc([]string{"Up", "Down"}, func(verb string) bool {
		return strings.Contains(log, "] "+verb+" / ") && !regexp.MustCompile(`\] `+verb+`: (passed|failed)`).MatchString(log)
	})
}
