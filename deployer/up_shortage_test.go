package deployer

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/plan/plantest"
	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

const (
	onAWS = "--cloud-provider=aws "
	// GCE's zones are picked without a call to the cloud.
	onGCE = "--cloud-provider=gce --gcp-project=p "
)

func open(t *testing.T, line string) (*run.State, error) {
	t.Helper()
	in, err := plantest.Parse("HOME=" + t.TempDir() + " " + line + " --up --kops-version=1.36.2 --kubernetes-version=1.34.3")
	if err != nil {
		t.Fatal(err)
	}
	return run.Open(in, run.Select(in))
}

// watchIn returns the watch of a first try in zones.
func watchIn(t *testing.T, line string, zones ...string) *shortageWatch {
	t.Helper()
	s, err := open(t, line)
	if err != nil {
		t.Fatal(err)
	}
	s.UseZones(zones)
	s.Standing = run.OwnRun
	return &shortageWatch{s: s, creation: time.Minute}
}

func lasting(lacks ...ready.Lack) (shortages []ready.Shortage) {
	for _, lack := range lacks {
		shortages = append(shortages, ready.Shortage{Lacks: lack, Lasted: time.Hour})
	}
	return shortages
}

// expectSameDiagnosis checks that the reason for making no second try is not read as a failure.
func expectSameDiagnosis(t *testing.T, name, why string) {
	t.Helper()
	const text = "Error: wait until ready: the cluster is not ready: gave up after 20m0s\n" +
		"  instances: waiting for instances because group nodes has 0 of 2 and cannot launch more: We currently do not have sufficient c5.large capacity.\n"
	summaries := func(text string) (all []string) {
		d, _ := diagnose.Log(t.Context(), strings.NewReader(text))
		for _, finding := range d.Findings {
			all = append(all, finding.Summary)
		}
		return all
	}
	if got, want := summaries(text+noRetry(why)), summaries(text); !slices.Equal(got, want) {
		t.Errorf("%s: the findings are %q, want %q", name, got, want)
	}
}

func TestWhatRulesOutASecondTry(t *testing.T) {
	template := func(text string) string {
		path := filepath.Join(t.TempDir(), "cluster.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return onAWS + "--template-path=" + path
	}
	const zone, region = ready.ZoneCapacity, ready.RegionQuota
	for _, c := range []struct {
		line     string
		lacks    ready.Lack
		specZone string
		left     time.Duration
		want     string
	}{
		{line: onAWS, lacks: region, specZone: "eu-west-1a", left: time.Hour},
		{line: "KOPS_STATE_STORE=s3://state-eu-west-1 " + onAWS, lacks: region},
		{line: onAWS + "--create-args=--state=s3://state-eu-west-1", lacks: region},
		{line: onAWS + "--up-attempts=1", lacks: zone, want: "--up-attempts=1"},
		{line: onAWS + "--create-args=--zones=eu-west-1a", lacks: zone, want: "names the zones"},
		{line: onAWS + "--create-args=--control-plane-zones=eu-west-1a", lacks: zone, want: "names the zones"},
		{line: onAWS + "--create-args=--master-zones=eu-west-1a", lacks: zone, want: "names the zones"},
		{line: onAWS + "--create-args=--subnets=subnet-1", lacks: zone, want: "names the subnets"},
		{line: onAWS + "--create-args=--utility-subnets=subnet-1", lacks: zone, want: "names the subnets"},
		{line: onAWS + "--node-instance-group-overrides=spec.subnets=eu-west-1a", lacks: zone, want: "overrides names the zone eu-west-1a"},
		{line: onAWS + "--create-args=--vpc=vpc-1", lacks: zone},
		{line: onAWS + "--create-args=--vpc=vpc-1", lacks: region, want: "names the network"},
		{line: onAWS + "--create-args=--image=ami-0123456789abcdef0", lacks: zone},
		{line: onAWS + "--create-args=--image=ami-0123456789abcdef0", lacks: region, want: "ami-0123456789abcdef0, which exists only in eu-west-1"},
		{line: onAWS + "--create-args=--api-ssl-certificate=arn:aws:acm:eu-west-1:1:certificate/c", lacks: region, want: "names the region"},
		{line: template("zone: {{index .zones 0}}"), lacks: region, specZone: "eu-west-1a"},
		{line: template("zone: us-east-2b"), lacks: zone, specZone: "us-east-2b", want: "us-east-2b, which the deployer did not pick"},
		{line: template("zone: eu-west-1a"), lacks: zone, specZone: "eu-west-1a", want: "the template names the zone"},
		{line: "ZONE=eu-west-1a " + template(`zone: {{env "ZONE"}}`), lacks: zone, specZone: "eu-west-1a", want: "variable ZONE names the zone"},
		{line: onAWS + "--warn-gates=instances", lacks: zone, want: "--warn-gates"},
		{line: onAWS + "--sweep=report", lacks: zone, want: "--sweep=report"},
		{line: onAWS, lacks: ready.GlobalQuota, want: "not that of one region"},
		{line: onAWS, lacks: zone, left: 10 * time.Minute, want: "need 17m0s, and the deadline"},
		{line: onAWS + "--validation-wait=1m", lacks: zone, left: 10 * time.Minute},
	} {
		w, ctx := watchIn(t, c.line, "eu-west-1a"), t.Context()
		w.s.Spec.Spec.Subnets = []kops.Subnet{{Zone: c.specZone}}
		if c.left > 0 {
			ctx = run.WithDeadline(ctx, time.Now().Add(c.left))
		}
		if got := w.obstacle(ctx, c.lacks); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", c.line, got, c.want)
		}
		expectSameDiagnosis(t, c.line, w.obstacle(ctx, c.lacks))
	}
}

func TestWhereASecondTryGoes(t *testing.T) {
	one, all := []string{"us-east1-b"}, []string{"us-east1-b", "us-east1-c", "us-east1-d"}
	for name, c := range map[string]struct {
		flags     string
		zones     []string
		shortages []ready.Shortage
		// want is "near", "far", or a part of the reason for staying.
		want string
	}{
		"a full zone":            {"", one, lasting(ready.ZoneCapacity), "near"},
		"no zone is left":        {"", all, lasting(ready.ZoneCapacity), "far"},
		"nor another region":     {"--create-args=--network-id=n", all, lasting(ready.ZoneCapacity), "too few other zones of us-east1"},
		"a quota as well":        {"", one, lasting(ready.ZoneCapacity, ready.RegionQuota), "far"},
		"a global quota as well": {"", one, lasting(ready.GlobalQuota, ready.ZoneCapacity), "not that of one region"},
		"too soon":               {"", one, []ready.Shortage{{Lacks: ready.ZoneCapacity, Lasted: time.Minute}}, "before a group had launched nothing for --capacity-wait=3m0s"},
		"too soon, and named":    {"--create-args=--zones=us-east1-b", one, []ready.Shortage{{Lacks: ready.ZoneCapacity}}, "names the zones"},
		"the gate gives up":      {"", one, []ready.Shortage{{Lacks: ready.RegionQuota, Final: true}}, "far"},
	} {
		w := watchIn(t, onGCE+c.flags, c.zones...)
		next, got := w.observe(t.Context(), c.shortages), "far"
		switch {
		case next == nil:
			got = w.whyNoRetry(t.Context(), errors.New("not ready"))
			expectSameDiagnosis(t, name, got)
		case slices.Contains(c.zones, next.zones[0]):
			got = "the same zone"
		case strings.HasPrefix(next.zones[0], "us-east1-"):
			got = "near"
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOnlyAShortageGetsAnExplanation(t *testing.T) {
	w := watchIn(t, onGCE+"--up-attempts=1", "us-east1-b")
	_ = w.observe(t.Context(), lasting(ready.ZoneCapacity))
	_ = w.observe(t.Context(), nil)
	if why := w.whyNoRetry(t.Context(), errors.New("a node has not joined")); why != "" {
		t.Errorf("after capacity came back: %q", why)
	}
	w.creation = 0
	for text, want := range map[string]bool{"api error VpcLimitExceeded: The maximum number of VPCs has been reached.": true, "unknown flag: --x": false} {
		if why := w.whyNoRetry(t.Context(), errors.New(text)); (why != "") != want {
			t.Errorf("%s: got %q", text, why)
		}
	}
}

func TestTerraformMustHaveFailedOnTheShortage(t *testing.T) {
	groups := []ready.MachineGroup{{Name: "nodes", LaunchFailure: func(context.Context) ready.LaunchFailure {
		return ready.LaunchFailure{Message: "There is no c5.large here. Sorry.", Lacks: ready.ZoneCapacity}
	}}}
	for text, want := range map[string]int{"Error: scaling activity: Failed: There is no\n  c5.large here.": 1, "Error: creating a role: AccessDenied": 0} {
		if got := quotedShortages(t.Context(), groups, text); len(got) != want {
			t.Errorf("%q: got %+v", text, got)
		}
	}
}

func TestOnceOnlyNamesSteps(t *testing.T) {
	// Only a run on GCE that is given no project leases one.
	steps := Up.Steps(watchIn(t, "--cloud-provider=gce", "us-west1-a").s)
	for _, name := range onceOnly {
		if !slices.ContainsFunc(steps, func(s step.Step) bool { return s.Name == name }) {
			t.Errorf("Up has no step %q", name)
		}
	}
}

func TestBadRetryFlags(t *testing.T) {
	for _, flag := range []string{"--up-attempts=0", "--up-attempts=3", "--capacity-wait=0s"} {
		name, _, _ := strings.Cut(flag, "=")
		if _, err := open(t, onAWS+flag); err == nil || !strings.Contains(err.Error(), name+" must be") {
			t.Errorf("%s: got %v", flag, err)
		}
	}
}
