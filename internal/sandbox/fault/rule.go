package fault

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// An Effect is what a rule does to a call.
type Effect string

// The effects.
const (
	Deny     Effect = "deny"
	Fail     Effect = "fail"
	Throttle Effect = "throttle"
)

// A Rule is a fault for arbitrary cloud API calls. It says which calls fail, when, and
// with which error. Options that were not given are zero.
type Rule struct {
	Effect Effect
	// Service, Operation, Region and Resource are patterns in which * stands for any text.
	Service, Operation, Region, Resource string
	// OtherRegions inverts Region.
	OtherRegions bool

	FromLaunch bool
	From, For  time.Duration
	Times      int
	While      string
}

// RuleForm is the syntax of a rule.
const RuleForm = "EFFECT:SERVICE:ACTION[,OPTION...]"

const ruleExample = "deny:ec2:Describe*,region=!us-east-1,from=launch"

// RuleParts describes the parts of RuleForm.
var RuleParts = []struct{ Part, Meaning string }{
	{"EFFECT", "deny returns an access-denied error, fail returns an error that no SDK retries, and throttle returns one that SDKs retry."},
	{"SERVICE", "The IAM prefix, such as ec2, autoscaling, elasticloadbalancing, iam, route53, s3, sqs, events or sts. For Google: compute, iam, cloudresourcemanager, dns or storage. For Azure: arm or blob. For DigitalOcean: do, and s3 for Spaces. A * stands for any text."},
	{"ACTION", "The API operation, such as DescribeVpcs, ListObjectsV2 or disks.aggregatedList. On Azure it is a collection and list, get, put or delete, such as resourceGroups.delete or blobs.get. On DigitalOcean it is such as droplets.list, volumes.create or loadBalancers.delete. A * stands for any text."},
	{"region=R", "Only calls to that region. Never matches IAM, Route 53, STS, S3's ListBuckets, HeadBucket and GetBucketLocation, Google's global and aggregated calls, or a call to Azure or DigitalOcean."},
	{"region=!R", "Only calls to other regions, with the same exceptions as region=R."},
	{"resource=TEXT", "Only calls whose URL or body contains the text. A * stands for any text."},
	{"from=launch", "Applies once instances exist."},
	{"from=DURATION", "Starts to apply that long after the command starts."},
	{"for=DURATION", "Clears that long after it first refuses a call."},
	{"times=N", "Clears after it has refused N calls."},
	{"while=FILE", "Applies while the file exists."},
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9*.-]+$`)

// ParseRule reads a rule that is written in RuleForm.
func ParseRule(spec string) (Rule, error) {
	rule, err := parseRule(spec)
	if err != nil {
		return Rule{}, fmt.Errorf("%w; write %s, such as %s", err, RuleForm, ruleExample)
	}
	return rule, nil
}

func parseRule(spec string) (Rule, error) {
	fields := strings.Split(strings.TrimSpace(spec), ",")
	head := strings.Split(fields[0], ":")
	if len(head) != 3 {
		return Rule{}, fmt.Errorf("%q does not have three parts", fields[0])
	}
	rule := Rule{Effect: Effect(head[0]), Service: head[1], Operation: head[2]}
	switch {
	case !slices.Contains([]Effect{Deny, Fail, Throttle}, rule.Effect):
		return Rule{}, fmt.Errorf("the effect %q is not deny, fail or throttle", rule.Effect)
	case !namePattern.MatchString(rule.Service):
		return Rule{}, fmt.Errorf("%q cannot name a service", rule.Service)
	case !namePattern.MatchString(rule.Operation):
		return Rule{}, fmt.Errorf("%q cannot name an action", rule.Operation)
	}
	given := map[string]bool{}
	for _, option := range fields[1:] {
		key, value, _ := strings.Cut(strings.TrimSpace(option), "=")
		if given[key] {
			return Rule{}, fmt.Errorf("the option %s is given twice", key)
		}
		given[key] = true
		if err := rule.setOption(key, value); err != nil {
			return Rule{}, fmt.Errorf("the option %q %w", option, err)
		}
	}
	return rule, nil
}

func (r *Rule) setOption(key, value string) error {
	var valid bool
	var needs string
	switch key {
	case "region":
		r.Region, r.OtherRegions = strings.CutPrefix(value, "!")
		valid, needs = namePattern.MatchString(r.Region), "a region"
	case "resource":
		r.Resource = value
		valid, needs = value != "", "a name or a part of one"
	case "from":
		r.FromLaunch = value == "launch"
		r.From, valid = positiveDuration(value)
		valid, needs = valid || r.FromLaunch, "launch, or a time such as 20s"
	case "for":
		r.For, valid = positiveDuration(value)
		needs = "a time such as 20s"
	case "times":
		times, err := strconv.Atoi(value)
		r.Times, valid, needs = times, err == nil && times > 0, "a number above 0"
	case "while":
		r.While = value
		valid, needs = value != "", "a file"
	default:
		return errors.New("is not region, resource, from, for, times or while")
	}
	if !valid {
		return errors.New("needs " + needs)
	}
	return nil
}

func positiveDuration(text string) (time.Duration, bool) {
	d, err := time.ParseDuration(text)
	return d, err == nil && d > 0
}

// String formats the rule in the syntax that ParseRule accepts.
func (r Rule) String() string {
	text := string(r.Effect) + ":" + r.Service + ":" + r.Operation
	add := func(given bool, option string, value any) {
		if given {
			text += fmt.Sprintf(",%s%v", option, value)
		}
	}
	add(r.Region != "" && !r.OtherRegions, "region=", r.Region)
	add(r.OtherRegions, "region=!", r.Region)
	add(r.Resource != "", "resource=", r.Resource)
	add(r.FromLaunch, "from=", "launch")
	add(r.From > 0, "from=", r.From)
	add(r.For > 0, "for=", r.For)
	add(r.Times > 0, "times=", r.Times)
	add(r.While != "", "while=", r.While)
	return text
}
