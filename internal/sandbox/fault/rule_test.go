package fault

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestParseRule(t *testing.T) {
	for spec, want := range map[string]Rule{
		"deny:ec2:DescribeVpcs":                 {Effect: Deny, Service: "ec2", Operation: "DescribeVpcs"},
		" fail:*:Delete*, region=eu-west-1 ":    {Effect: Fail, Service: "*", Operation: "Delete*", Region: "eu-west-1"},
		"deny:*:*,region=!us-east-1":            {Effect: Deny, Service: "*", Operation: "*", Region: "us-east-1", OtherRegions: true},
		"throttle:s3:*,from=launch,for=20s":     {Effect: Throttle, Service: "s3", Operation: "*", FromLaunch: true, For: 20 * time.Second},
		"fail:s3:*,from=1m,times=3":             {Effect: Fail, Service: "s3", Operation: "*", From: time.Minute, Times: 3},
		"deny:sqs:*,resource=arn:*:q,while=a=b": {Effect: Deny, Service: "sqs", Operation: "*", Resource: "arn:*:q", While: "a=b"},
	} {
		if got, err := ParseRule(spec); got != want || err != nil {
			t.Errorf("%q gave %#v, %v", spec, got, err)
		}
	}
}

func TestBadSpecsSayWhatIsWrong(t *testing.T) {
	for spec, want := range map[string]string{
		"deny":                        `no fault is named "deny"`,
		"deny:ec2":                    `"deny:ec2" does not have three parts`,
		"deny:ec2:*:from=launch":      "does not have three parts",
		"api-down,for=3s":             "does not have three parts",
		"refuse:ec2:*":                `the effect "refuse" is not`,
		"deny::*":                     `"" cannot name a service`,
		"deny:ec2:Describe?":          `"Describe?" cannot name an action`,
		"deny:ec2:*,":                 `the option "" is not region`,
		"deny:ec2:*,zone=a":           `the option "zone=a" is not region`,
		"deny:ec2:*,region=!":         "needs a region",
		"deny:ec2:*,resource":         "needs a name",
		"deny:ec2:*,from=up":          "needs launch, or a time",
		"deny:ec2:*,for=-1s":          "needs a time",
		"deny:ec2:*,times=0":          "needs a number above 0",
		"deny:ec2:*,while=":           "needs a file",
		"deny:ec2:*,times=1,times=20": "times is given twice",
	} {
		var set Set
		if err := set.Set(spec); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), ruleExample) || set.String() != "" {
			t.Errorf("%q gave %v and the faults %q, want %q and an example", spec, err, set.String(), want)
		}
	}
}

func TestRulesSurviveWriting(t *testing.T) {
	name := rapid.StringMatching(`[A-Za-z0-9*-]{1,12}`)
	text := rapid.StringMatching(`[a-z*/:=!.]{0,12}`)
	duration := rapid.SampledFrom([]time.Duration{0, time.Nanosecond, 1500 * time.Millisecond, 90 * time.Minute})
	rules := rapid.Custom(func(t *rapid.T) Rule {
		rule := Rule{
			Effect: rapid.SampledFrom([]Effect{Deny, Fail, Throttle}).Draw(t, "effect"), Service: name.Draw(t, "service"), Operation: name.Draw(t, "operation"),
			Region: rapid.OneOf(rapid.Just(""), name).Draw(t, "region"), Resource: text.Draw(t, "resource"), While: text.Draw(t, "while"),
			From: duration.Draw(t, "from"), For: duration.Draw(t, "for"), Times: rapid.IntRange(0, 9).Draw(t, "times"),
		}
		rule.OtherRegions = rule.Region != "" && rapid.Bool().Draw(t, "others")
		rule.FromLaunch = rule.From == 0 && rapid.Bool().Draw(t, "launch")
		return rule
	})
	for seed := range 500 {
		rule := rules.Example(seed)
		if got, err := ParseRule(rule.String()); got != rule || err != nil {
			t.Fatalf("seed %d: %#v came back as %#v, %v", seed, rule, got, err)
		}
	}
}

func FuzzParseRule(f *testing.F) {
	f.Add(ruleExample)
	f.Add("throttle:s3:*Object,resource=a*b,from=1s,for=2m,times=3,while=/tmp/on")
	f.Fuzz(func(t *testing.T, spec string) {
		rule, err := ParseRule(spec)
		if err != nil {
			return
		}
		if again, err := ParseRule(rule.String()); again != rule || err != nil {
			t.Errorf("%#v came back as %#v, %v", rule, again, err)
		}
	})
}
