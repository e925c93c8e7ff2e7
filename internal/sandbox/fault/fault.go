// Package fault defines the faults that the sandbox can inject.
package fault

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Name is one fault of the catalogue.
type Name string

// A Set holds the faults that are switched on. The zero value is empty, and it
// is safe for concurrent use. It is a pflag.Value.
type Set struct {
	mu         sync.Mutex
	faults     map[Name]*state
	injections []*Injection
}

type state struct {
	lasts time.Duration
	since time.Time
}

// Add switches a fault on. The fault clears lasts after it first triggers, or never if lasts is zero.
func (s *Set) Add(name Name, lasts time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.faults == nil {
		s.faults = map[Name]*state{}
	}
	s.faults[name] = &state{lasts: lasts}
}

// Clear switches a fault off.
func (s *Set) Clear(name Name) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.faults, name)
}

// Has reports whether the fault is switched on and has not cleared.
func (s *Set) Has(name Name) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.faults[name]
	return f != nil && (f.lasts == 0 || f.since.IsZero() || time.Since(f.since) < f.lasts)
}

// Trigger reports whether the fault applies now. Call it only where the fault would have an
// effect, because the first true result starts the fault's duration.
func (s *Set) Trigger(name Name) bool {
	s.mu.Lock()
	if f := s.faults[name]; f != nil && f.since.IsZero() {
		f.since = time.Now()
	}
	s.mu.Unlock()
	return s.Has(name)
}

// Set adds a fault written as NAME, NAME=DURATION or in RuleForm.
func (s *Set) Set(spec string) error {
	if strings.ContainsAny(spec, ":,") {
		rule, err := ParseRule(spec)
		if err == nil {
			s.Inject(rule)
		}
		return err
	}
	name, duration, timed := strings.Cut(strings.TrimSpace(spec), "=")
	if !slices.ContainsFunc(Catalogue, func(e Entry) bool { return e.Name == Name(name) }) {
		return fmt.Errorf("no fault is named %q; --list-faults shows them, and how to write one like %s", name, ruleExample)
	}
	var lasts time.Duration
	if timed {
		var err error
		if lasts, err = time.ParseDuration(duration); err != nil || lasts <= 0 {
			return fmt.Errorf("write how long it lasts like %s=20s", name)
		}
	}
	s.Add(Name(name), lasts)
	return nil
}

// Type names the flag's value in help.
func (*Set) Type() string { return "FAULT" }

func (s *Set) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var names []string
	for name := range s.faults {
		names = append(names, string(name))
	}
	slices.Sort(names)
	for _, in := range s.injections {
		names = append(names, in.rule.String())
	}
	return strings.Join(names, " ")
}
