package fault

import (
	"os"
	"slices"
	"strings"
	"time"
)

// A Request describes a cloud API call, for matching against rules.
type Request struct {
	Service, Operation, Region string
	// Text is the URL and the body, unescaped.
	Text string
	// Launched is set once a cluster's instances have existed.
	Launched bool
}

// isGlobal reports whether a policy on aws:RequestedRegion usually exempts the call.
func (q Request) isGlobal() bool {
	return q.Region == "" || slices.Contains([]string{"iam", "route53", "sts"}, q.Service) ||
		q.Service == "s3" && slices.Contains([]string{"ListBuckets", "HeadBucket", "GetBucketLocation"}, q.Operation)
}

// picks reports whether the rule matches the call. As in IAM, names are case-insensitive and resources are case-sensitive.
func (r Rule) picks(q Request) bool {
	named := func(pattern, name string) bool { return glob(strings.ToLower(pattern), strings.ToLower(name)) }
	return named(r.Service, q.Service) && named(r.Operation, q.Operation) &&
		(r.Region == "" || !q.isGlobal() && named(r.Region, q.Region) != r.OtherRegions) &&
		glob("*"+r.Resource+"*", q.Text)
}

// glob reports whether all of text matches a pattern in which * stands for any text, slashes included.
func glob(pattern, text string) bool {
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 {
		return pattern == text
	}
	rest, found := strings.CutPrefix(text, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if found {
			_, rest, found = strings.Cut(rest, part)
		}
	}
	return found && strings.HasSuffix(rest, parts[len(parts)-1])
}

// An Injection is a rule that has been added to a Set, whose lock guards it.
type Injection struct {
	set             *Set
	rule            Rule
	added, firstHit time.Time
	hits            int
}

// Inject adds a rule.
func (s *Set) Inject(rule Rule) *Injection {
	s.mu.Lock()
	defer s.mu.Unlock()
	in := &Injection{set: s, rule: rule, added: time.Now()}
	s.injections = append(s.injections, in)
	return in
}

// Remove removes the rule from its set. It is safe to call twice.
func (in *Injection) Remove() {
	in.set.mu.Lock()
	defer in.set.mu.Unlock()
	in.set.injections = slices.DeleteFunc(in.set.injections, func(other *Injection) bool { return other == in })
}

// Hits returns how many calls the rule has refused.
func (in *Injection) Hits() int {
	in.set.mu.Lock()
	defer in.set.mu.Unlock()
	return in.hits
}

func (in *Injection) holds(launched bool) bool {
	r := in.rule
	switch {
	case r.FromLaunch && !launched,
		time.Since(in.added) < r.From,
		r.For > 0 && in.hits > 0 && time.Since(in.firstHit) >= r.For,
		r.Times > 0 && in.hits >= r.Times:
		return false
	case r.While != "":
		_, err := os.Stat(r.While)
		return err == nil
	}
	return true
}

// Restart resets the time from which each rule's from=DURATION is measured.
func (s *Set) Restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, in := range s.injections {
		in.added = time.Now()
	}
}

// Apply returns the effect of the first active rule that matches the call, or "". It counts a hit for that rule.
func (s *Set) Apply(q Request) Effect {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, in := range s.injections {
		if in.rule.picks(q) && in.holds(q.Launched) {
			if in.hits++; in.hits == 1 {
				in.firstHit = time.Now()
			}
			return in.rule.Effect
		}
	}
	return ""
}

// Unused returns the rules that have refused no call.
func (s *Set) Unused() []Rule {
	s.mu.Lock()
	defer s.mu.Unlock()
	var rules []Rule
	for _, in := range s.injections {
		if in.hits == 0 {
			rules = append(rules, in.rule)
		}
	}
	return rules
}
