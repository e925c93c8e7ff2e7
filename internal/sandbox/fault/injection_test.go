package fault

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

func setOf(t *testing.T, specs ...string) *Set {
	t.Helper()
	set := &Set{}
	for _, spec := range specs {
		if err := set.Set(spec); err != nil {
			t.Fatal(err)
		}
	}
	return set
}

var vpcs = Request{Service: "ec2", Operation: "DescribeVpcs", Region: "eu-west-1", Text: "ec2.amazonaws.com/?\nVpcId.1=vpc-12"}

func expectEffects(t *testing.T, set *Set, q Request, effects ...Effect) {
	t.Helper()
	for i, want := range effects {
		if got := set.Apply(q); got != want {
			t.Errorf("%s: call %d of %+v got %q, want %q", set, i+1, q, got, want)
		}
	}
}

func TestRulesPickCalls(t *testing.T) {
	for spec, want := range map[string]Effect{
		"deny:ec2:DescribeVpcs": Deny, "fail:EC2:describe*": Fail, "throttle:*:*Vpc*": Throttle, "deny:ec2:DescribeVpc": "", "deny:iam:*": "",
		"deny:*:*,region=eu-west-1": Deny, "deny:*:*,region=us-*": "", "deny:*:*,region=!eu-west-1": "", "deny:*:*,region=!us-east-1": Deny,
		"deny:*:*,resource=vpc-1": Deny, "deny:*:*,resource=vpc-*2": Deny, "deny:*:*,resource=vpc-2": "", "deny:*:*,from=launch": "",
	} {
		expectEffects(t, setOf(t, spec), vpcs, want)
	}
}

func TestRegionsSpareGlobalCalls(t *testing.T) {
	for call, want := range map[string]Effect{
		"iam:ListRoles": "", "route53:GetChange": "", "sts:GetCallerIdentity": "", "s3:ListBuckets": "", "s3:HeadBucket": "", "s3:GetBucketLocation": "",
		"s3:GetObject": Deny, "sqs:ListQueues": Deny,
	} {
		service, operation, _ := strings.Cut(call, ":")
		for _, spec := range []string{"deny:*:*,region=us-east-1", "deny:*:*,region=!eu-west-1"} {
			expectEffects(t, setOf(t, spec), Request{Service: service, Operation: operation, Region: "us-east-1"}, want)
		}
	}
}

func TestRulesHoldForATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set := setOf(t, "deny:*:*,from=10s,for=5s")
		time.Sleep(time.Minute)
		set.Restart()
		for _, step := range []struct {
			wait time.Duration
			want Effect
		}{{9 * time.Second, ""}, {time.Hour, Deny}, {4 * time.Second, Deny}, {time.Second, ""}} {
			time.Sleep(step.wait)
			expectEffects(t, set, vpcs, step.want)
		}
	})
}

func TestTheFirstRuleThatHoldsWins(t *testing.T) {
	set := setOf(t, "deny:*:*,from=launch,times=1", "throttle:*:*,times=2", "fail:*:*,times=1", "deny:ec3:*")
	expectEffects(t, set, vpcs, Throttle, Throttle, Fail, "")
	expectEffects(t, set, Request{Service: "s3", Launched: true}, Deny, "")
	if unused := set.Unused(); len(unused) != 1 || unused[0].Service != "ec3" {
		t.Errorf("the unused rules are %v", unused)
	}
}

func TestAFileSwitchesARule(t *testing.T) {
	set, file := &Set{}, filepath.Join(t.TempDir(), "on")
	in := set.Inject(Rule{Effect: Deny, Service: "*", Operation: "*", While: file})
	expectEffects(t, set, vpcs, "")
	if err := os.WriteFile(file, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	expectEffects(t, set, vpcs, Deny, Deny)
	in.Remove()
	expectEffects(t, set, vpcs, "")
	if in.Hits() != 2 {
		t.Errorf("it counts %d hits, want 2", in.Hits())
	}
}

func TestGlobAgreesWithRegexp(t *testing.T) {
	patterns, texts := rapid.StringMatching(`[ab*]{0,5}`), rapid.StringMatching(`[ab]{0,6}`)
	for seed := range 2000 {
		pattern, text := patterns.Example(seed), texts.Example(-seed)
		if want := regexp.MustCompile("^" + strings.ReplaceAll(pattern, "*", ".*") + "$").MatchString(text); glob(pattern, text) != want {
			t.Fatalf("%q on %q should be %t", pattern, text, want)
		}
	}
}
