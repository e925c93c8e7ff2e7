package owner

import (
	"strings"
	"testing"
	"time"
)

const hour = time.Hour

// machine is one of a run that began some time before noon, and expires after 12 hours.
func machine(run, job, pull string, age time.Duration) Evidence {
	info := RunInfo{Run: run, Job: job, Pull: pull, Created: noon.Add(-age), Expires: noon.Add(DefaultTTL - age)}
	return Evidence{Tags: info.Tags(), Live: true, Labelled: true}
}

func upstreams(job string, age time.Duration) Evidence {
	tags := map[string]string{"group": "sig-cluster-lifecycle", "subproject": "kops", UpstreamJobTag: job}
	return Evidence{Tags: tags, Created: noon.Add(-age), Live: true, Labelled: true}
}

func (e Evidence) with(key, value string) Evidence {
	tags := map[string]string{key: value}
	for key, value := range e.Tags {
		tags[key] = value
	}
	e.Tags = tags
	return e
}

func (e Evidence) leftover() Evidence {
	e.Live = false
	return e
}

func (e Evidence) bucket() Evidence {
	e.Live, e.Labelled, e.Tentative = false, false, true
	return e
}

// lock is that of e's run.
func (e Evidence) lock(change func(*Lock)) Evidence {
	info, _ := Read(e.Tags)
	lock := Lock{RunInfo: info, Calls: map[string]time.Time{}}
	change(&lock)
	return lock.Evidence()
}

func TestDecide(t *testing.T) {
	var (
		idle     = func(*Lock) {}
		running  = func(l *Lock) { l.Calls["a"] = noon.Add(time.Second) }
		killed   = func(l *Lock) { l.Calls["a"] = noon.Add(-time.Second) }
		extended = func(l *Lock) { l.Expires = noon.Add(hour) }
		kept     = func(l *Lock) { l.Keep = true }

		build7     = machine("7-a", "job", "", hour)
		ofOtherJob = machine("1-a", "other", "", hour)
		expired    = machine("1-a", "other", "", 13*hour)
		laptops    = machine(noon.Add(-hour).Format(RunTimeFormat)+"-a", "", "", hour)
		handMade   = Evidence{Tags: map[string]string{}, Created: noon.Add(-900 * hour), Live: true, Labelled: true}
		stray      = Evidence{Tags: map[string]string{}}
		strayLive  = Evidence{Tags: map[string]string{}, Live: true}

		janitor = Caller{}
		person  = Caller{}
		ownRun  = Caller{Job: "job", Build: "7", Run: "7-a", Bound: true}
		ended   = Caller{Job: "job", Build: "7", Run: "7-a", Bound: true, Ended: true}
		down    = func(build string) Caller { return Caller{Job: "job", Build: build} }
		up      = func(build string) Caller { return Caller{Job: "job", Build: build, Creates: true} }
		prowUp  = func(build string) Caller { return Caller{Job: "job", Build: build, Creates: true, Supersedes: true} }
	)
	type all = []Evidence
	for name, c := range map[string]struct {
		caller   Caller
		evidence all
		// These are the cluster's.
		name, unleased      string
		incomplete, noClock bool

		want Right
		// reason is part of why some of the evidence stays. It is "" if none does.
		reason string
	}{
		"nothing":               {caller: person, want: Absent},
		"nothing could be read": {caller: person, incomplete: true, want: Undecided},
		"nothing to force":      {caller: Caller{Force: true}, want: Absent},

		"the run in the record":               {caller: ownRun, evidence: all{build7, stray, strayLive}, want: Own},
		"its own, kept and in use":            {caller: ownRun, evidence: all{build7.with(KeepTag, "true"), build7.lock(running)}, want: Own},
		"its own, partly listed":              {caller: ownRun, evidence: all{build7}, incomplete: true, want: Own},
		"only its untagged leftovers":         {caller: ownRun, evidence: all{stray}, want: Own},
		"its own, beside a later run's":       {caller: ownRun, evidence: all{build7.bucket(), ofOtherJob}, want: Own, reason: "not this run's"},
		"its own, beside a loser's bucket":    {caller: ownRun, evidence: all{build7, ofOtherJob.bucket()}, want: Own},
		"its own, beside a person's":          {caller: ownRun, evidence: all{build7, handMade}, want: Own, reason: "not this run's"},
		"a twin of its build":                 {caller: ownRun, evidence: all{machine("7-b", "job", "", 0)}, want: Own, reason: "not this run's"},
		"its own, after kops replace":         {caller: Caller{Run: "7-a", Bound: true, LostTags: true}, evidence: all{handMade}, want: Own},
		"the same build, with no record":      {caller: down("7"), evidence: all{build7, build7.lock(kept)}, want: Own},
		"the same build of another job":       {caller: down("1"), evidence: all{ofOtherJob}, want: Foreign, reason: "has not expired"},
		"the same build of another pull":      {caller: Caller{Job: "job", Pull: "2", Build: "7"}, evidence: all{build7}, want: Foreign, reason: "has not expired"},
		"a repeated Down":                     {caller: ended, want: Absent},
		"a repeated Down, and an expired one": {caller: ended, evidence: all{expired}, want: Foreign, reason: "not this run's"},
		"a repeated Down, and leftovers":      {caller: ended, evidence: all{stray}, want: Foreign, reason: "not this run's"},
		"the Down of an Up that was refused":  {caller: Caller{Job: "job", Build: "7", Bound: true}, evidence: all{build7}, want: Foreign, reason: "not this run's"},
		"a second Up":                         {caller: Caller{Creates: true, Run: Run(laptops.Tags)}, evidence: all{laptops}, want: Own},
		"a second Up, and a keep":             {caller: Caller{Creates: true, Run: "7-a"}, evidence: all{build7, build7.lock(kept)}, want: Foreign, reason: KeepTag},
		"a second Up, and a running test":     {caller: Caller{Creates: true, Run: "7-a"}, evidence: all{build7, build7.lock(running)}, want: Foreign, reason: "is using it"},

		"expired":                       {caller: janitor, evidence: all{expired, stray, strayLive}, want: Abandoned},
		"expired, and its call killed":  {caller: janitor, evidence: all{expired, expired.lock(killed)}, want: Abandoned},
		"expired, but in use":           {caller: janitor, evidence: all{expired, expired.lock(running)}, want: Foreign, reason: "is using it"},
		"expired, but extended":         {caller: janitor, evidence: all{expired, expired.lock(extended)}, want: Foreign, reason: "has not expired"},
		"expired, but kept by its lock": {caller: janitor, evidence: all{expired, expired.lock(kept)}, want: Foreign, reason: KeepTag},
		"expired, but a volume is kept": {caller: janitor, evidence: all{expired, stray.with(KeepTag, "")}, want: Foreign, reason: KeepTag},
		"expired, and not to be kept":   {caller: janitor, evidence: all{expired.with(KeepTag, "false")}, want: Abandoned},
		"expired, partly listed":        {caller: janitor, evidence: all{expired}, incomplete: true, want: Undecided},
		"expired, by no known clock":    {caller: janitor, evidence: all{expired}, noClock: true, want: Foreign, reason: "time is unknown"},
		"expired, beside a new run":     {caller: janitor, evidence: all{expired, build7.bucket()}, want: Foreign, reason: "has not expired"},
		"expired, beside a person's":    {caller: janitor, evidence: all{expired, handMade.leftover()}, want: Foreign, reason: "no e2e run"},
		"a bucket, and a bare machine":  {caller: janitor, evidence: all{expired.bucket(), strayLive}, want: Foreign, reason: "no e2e run"},
		"a bucket, and a bare network":  {caller: janitor, evidence: all{expired.bucket(), stray}, want: Abandoned},
		"a forced janitor":              {caller: Caller{IgnoreExpiry: true}, evidence: all{build7}, want: Abandoned},
		"a forced janitor, and a keep":  {caller: Caller{IgnoreExpiry: true}, evidence: all{build7, build7.lock(kept)}, want: Foreign, reason: KeepTag},
		"a forced janitor, and a call":  {caller: Caller{IgnoreExpiry: true}, evidence: all{build7, build7.lock(running)}, want: Foreign, reason: "is using it"},

		"an earlier build":                    {caller: down("10"), evidence: all{build7, build7.lock(idle)}, want: Abandoned},
		"an earlier build, kept":              {caller: prowUp("10"), evidence: all{build7.with(KeepTag, "true")}, want: Foreign, reason: KeepTag},
		"an earlier build that runs":          {caller: up("10"), evidence: all{build7, build7.lock(running)}, want: Foreign, reason: "is using it"},
		"the same under Prow":                 {caller: prowUp("10"), evidence: all{build7, build7.lock(running)}, want: Abandoned},
		"a later build":                       {caller: prowUp("6"), evidence: all{build7}, want: Foreign, reason: "another build"},
		"an earlier build of another pull":    {caller: prowUp("10"), evidence: all{machine("7-a", "job", "2", hour)}, want: Foreign, reason: "has not expired"},
		"Up, and builds that have no order":   {caller: up("b"), evidence: all{build7}, want: Abandoned},
		"Down, and builds that have no order": {caller: down("b"), evidence: all{build7}, want: Foreign, reason: "another build"},
		"a job without builds":                {caller: down(""), evidence: all{laptops.with(jobTag, "job")}, want: Abandoned},
		"a call that lacks its build":         {caller: down(""), evidence: all{build7}, want: Foreign, reason: "another build"},
		"another laptop":                      {caller: Caller{Creates: true}, evidence: all{laptops}, want: Foreign, reason: "another run"},

		"upstream's, of this job":        {caller: up("7"), evidence: all{upstreams("job", hour)}, want: Abandoned},
		"upstream's, of this pull":       {caller: Caller{Job: "job", Pull: "3"}, name: "pr3-job.k8s.local", evidence: all{upstreams("job", hour)}, want: Abandoned},
		"upstream's, of any pull":        {caller: Caller{Job: "job", Pull: "3"}, name: "x.k8s.local", evidence: all{upstreams("job", hour)}, want: Foreign, reason: "has not expired"},
		"upstream's, of another job":     {caller: up("7"), evidence: all{upstreams("other", 13*hour), upstreams("other", hour)}, want: Foreign, reason: "has not expired"},
		"upstream's, long since made":    {caller: janitor, evidence: all{upstreams("other", 13*hour)}, want: Abandoned},
		"upstream's, of unknown age":     {caller: janitor, evidence: all{{Tags: upstreams("", 0).Tags}}, want: Foreign, reason: "age is unknown"},
		"the cluster that runs the jobs": {caller: janitor, evidence: all{upstreams("", 900*hour).with("managed-by", "Terraform")}, want: Foreign, reason: "managed-by"},

		"only a lock":                        {caller: person, evidence: all{ofOtherJob.lock(kept)}, want: Abandoned},
		"only a lock, in use":                {caller: person, evidence: all{ofOtherJob.lock(running)}, want: Foreign, reason: "is using it"},
		"by hand":                            {caller: person, evidence: all{handMade}, want: Foreign, reason: "no e2e run"},
		"Down, and bare leftovers":           {caller: person, evidence: all{stray}, want: Foreign, reason: "no e2e run"},
		"Up, and bare leftovers":             {caller: up("7"), evidence: all{stray, handMade.leftover(), ofOtherJob.leftover()}, want: Abandoned},
		"Up, and a bare etcd volume":         {caller: up("7"), evidence: all{strayLive}, want: Foreign, reason: "no e2e run"},
		"Up, and a run that may be starting": {caller: up("7"), evidence: all{machine("1-a", "other", "", time.Minute).bucket()}, want: Foreign, reason: "has not expired"},
		"Up, and a run that died starting":   {caller: up("7"), evidence: all{machine("1-a", "other", "", time.Minute).lock(killed)}, want: Abandoned},

		"forced":                       {caller: Caller{Force: true}, evidence: all{handMade.with(KeepTag, "true"), build7.lock(running)}, want: Forced},
		"forced, in another's project": {caller: Caller{Force: true}, evidence: all{expired}, unleased: "p", want: Foreign, reason: "has not leased"},
	} {
		now := noon
		if c.noClock {
			now = time.Time{}
		}
		got := Decide(c.caller, Cluster{Name: c.name, Evidence: c.evidence, Incomplete: c.incomplete, Unleased: c.unleased}, now)
		if got.Right != c.want || !strings.Contains(got.Reason, c.reason) || (got.Other == nil) != (c.reason == "") {
			t.Errorf("%s: got right %d and %q, want %d and %q", name, got.Right, got.Reason, c.want, c.reason)
		}
		if !got.Excludes(machine("99-z", "job", "", 0)) {
			t.Errorf("%s: the verdict covers a run that comes later", name)
		}
		for _, e := range c.evidence {
			if got.Allows() && c.reason == "" && !e.Tentative && got.Excludes(e) {
				t.Errorf("%s: the verdict leaves out %v", name, e.Tags)
			}
		}
	}
}
