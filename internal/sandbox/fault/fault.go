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
	// held is set while the fault waits for the tests.
	held bool
}

// inTests ends a fault that waits for the tests.
const inTests = "@tests"

// Add switches a fault on. The fault clears lasts after it first triggers, or never if lasts is zero.
func (s *Set) Add(name Name, lasts time.Duration) {
	s.add(name, state{lasts: lasts, held: name == MachineReclaimed})
}

func (s *Set) add(name Name, initial state) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.faults == nil {
		s.faults = map[Name]*state{}
	}
	s.faults[name] = &initial
}

// Names reports whether the fault has been added, even if it is still to begin.
func (s *Set) Names(name Name) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.faults[name] != nil
}

// WaitsForTests reports whether any fault begins only with BeginTests.
func (s *Set) WaitsForTests() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.faults {
		if f.held {
			return true
		}
	}
	return false
}

// BeginTests switches on the faults that wait for the tests.
func (s *Set) BeginTests() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.faults {
		f.held = false
	}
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
	return f != nil && !f.held && (f.lasts == 0 || f.since.IsZero() || time.Since(f.since) < f.lasts)
}

// Trigger reports whether the fault applies now. Call it only where the fault would have an
// effect, because the first true result starts the fault's duration.
func (s *Set) Trigger(name Name) bool {
	s.mu.Lock()
	if f := s.faults[name]; f != nil && !f.held && f.since.IsZero() {
		f.since = time.Now()
	}
	s.mu.Unlock()
	return s.Has(name)
}

// Set adds a fault written as NAME or NAME=DURATION, either with @tests after it, or in RuleForm.
func (s *Set) Set(spec string) error {
	if strings.ContainsAny(spec, ":,") {
		rule, err := ParseRule(spec)
		if err == nil {
			s.Inject(rule)
		}
		return err
	}
	spec, held := strings.CutSuffix(strings.TrimSpace(spec), inTests)
	name, duration, timed := strings.Cut(spec, "=")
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
	s.add(Name(name), state{lasts: lasts, held: held || Name(name) == MachineReclaimed})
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
