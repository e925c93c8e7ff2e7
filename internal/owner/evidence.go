package owner

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// A Cluster is what has been found under one name.
type Cluster struct {
	Name     string
	Evidence []Evidence
	// Incomplete is set if there may be more.
	Incomplete bool
	// Unleased is the project in its spec, if Boskos may have given that to another job. kops would delete there.
	Unleased string
}

// Evidence is one resource that has the cluster's name or tag.
type Evidence struct {
	// Resource names it in messages.
	Resource string
	Tags     map[string]string
	// Created is zero if the cloud does not say.
	Created time.Time
	// Live is set for a machine, a group, a spec or an etcd volume.
	Live bool
	// Labelled is set if kops always gives its kind the spec's labels. Without e2e tags, it is then a person's.
	Labelled bool
	// Tentative is set for a bucket or a lock, which a run may have without getting the name.
	Tentative bool
	// Lock is the content of a lock, or nil.
	Lock *Lock
}

// ShowsCluster reports whether the resource shows that its maker has a cluster under the name, and not just a leftover.
func (e Evidence) ShowsCluster() bool {
	return !e.Tentative && (e.Labelled || e.Live && Run(e.Tags) != "")
}

// The makers that are no run of this deployer. No tag can have these values.
const (
	upstream = "(upstream)"
	person   = "(person)"
	// nobody has the resources whose lack of tags says nothing, such as those that controllers make.
	nobody = "(nobody)"
)

func makerOf(e Evidence) string {
	info, e2e := Read(e.Tags)
	switch {
	case info.Run != "":
		return info.Run
	case e2e:
		return upstream
	case e.Labelled:
		return person
	}
	return nobody
}

// A Maker is a run, upstream's deployer or a person, with what its resources show.
type Maker struct {
	// RunInfo has the latest creation time and expiry. Each is zero if it is unknown.
	RunInfo
	// Protection is the tag that keeps the cluster from counting as abandoned, or "".
	Protection string
	// Live is set if it has more than leftovers.
	Live bool
	// Example names one of its resources.
	Example string

	id        string
	resources int
	// hasCluster is set if one of its resources shows a cluster.
	hasCluster bool
	locks      []*Lock
}

// makers sums up the evidence, the newest maker first.
func (c Cluster) makers() []Maker {
	var makers []Maker
	for _, e := range c.Evidence {
		id := makerOf(e)
		i := slices.IndexFunc(makers, func(m Maker) bool { return m.id == id })
		if i < 0 {
			i = len(makers)
			makers = append(makers, Maker{id: id})
		}
		makers[i].add(e)
	}
	slices.SortStableFunc(makers, func(a, b Maker) int { return b.Created.Compare(a.Created) })
	return makers
}

func (m *Maker) add(e Evidence) {
	info, _ := Read(e.Tags)
	if info.Run == "" {
		info.Created = e.Created
		m.Protection = cmp.Or(m.Protection, infrastructure(e.Tags))
	}
	if info.Expires.IsZero() && !info.Created.IsZero() {
		info.Expires = info.Created.Add(DefaultTTL)
	}
	if Kept(e.Tags) {
		m.Protection = KeepTag
	}
	if m.Example == "" || e.Live && !m.Live {
		m.Example = e.Resource
	}
	if e.Lock != nil {
		m.locks = append(m.locks, e.Lock)
	}
	m.Run = info.Run
	m.Job = cmp.Or(m.Job, info.Job)
	m.Pull = cmp.Or(m.Pull, info.Pull)
	m.Created = Later(m.Created, info.Created)
	m.Expires = Later(m.Expires, info.Expires)
	m.Live = m.Live || e.Live
	m.hasCluster = m.hasCluster || e.ShowsCluster()
	m.resources++
}

// E2E reports whether the maker is this deployer or upstream's.
func (m Maker) E2E() bool { return m.id != person && m.id != nobody }

// HasE2ETags reports whether an e2e run has tagged any of the evidence.
func (c Cluster) HasE2ETags() bool { return slices.ContainsFunc(c.makers(), Maker.E2E) }

func (c Cluster) hasE2ECluster() bool {
	return slices.ContainsFunc(c.makers(), func(m Maker) bool { return m.E2E() && m.hasCluster })
}

// Newest returns the e2e maker that came last, or a zero one.
func (c Cluster) Newest() Maker {
	for _, m := range c.makers() {
		if m.E2E() {
			return m
		}
	}
	return Maker{}
}

func (m Maker) isInUse(now time.Time) bool {
	return slices.ContainsFunc(m.locks, func(l *Lock) bool { return l.InUse(now) })
}

// listsCalls is false for a run without a lock, and for the lock of an earlier release. Nothing shows whether those run.
func (m Maker) listsCalls() bool {
	return slices.ContainsFunc(m.locks, func(l *Lock) bool { return l.Calls != nil })
}

func (m Maker) hasOnlyLock() bool { return m.listsCalls() && m.resources == len(m.locks) }

// isBareLeftovers is false for a run that may only be starting.
func (m Maker) isBareLeftovers(now time.Time) bool {
	mayBeStarting := m.E2E() && !m.Created.IsZero() && now.Sub(m.Created) < Starting
	return !m.Live && (m.listsCalls() || !mayBeStarting)
}

// Describe says who the maker is, and how long before now it made the cluster. now may be zero.
func (m Maker) Describe(now time.Time) string {
	text := "run " + m.Run
	switch m.id {
	case person, nobody:
		text = "someone other than an e2e run"
	case upstream:
		text = "upstream's deployer"
	}
	if len(m.locks) > 0 && m.locks[0].User != "" {
		text += " of " + m.locks[0].User
	}
	if m.Job != "" {
		text += " of the job " + m.Job
	}
	if m.Pull != "" {
		text += " for pull request " + m.Pull
	}
	if m.Created.IsZero() || now.IsZero() {
		return text + " made it"
	}
	return fmt.Sprintf("%s made it %s ago", text, max(now.Sub(m.Created), 0).Round(time.Second))
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
