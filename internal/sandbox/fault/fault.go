// Package fault names what can be made to go wrong in the sandbox.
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
	mu     sync.Mutex
	faults map[Name]*state
}

type state struct {
	lasts time.Duration
	since time.Time
}

// Add switches a fault on. It clears once it has had effect for lasts; zero means never.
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

// Strikes reports whether the fault applies now. Ask only where it would have an
// effect: the first yes starts the time that it lasts.
func (s *Set) Strikes(name Name) bool {
	s.mu.Lock()
	if f := s.faults[name]; f != nil && f.since.IsZero() {
		f.since = time.Now()
	}
	s.mu.Unlock()
	return s.Has(name)
}

// Set adds a fault written as NAME or NAME=DURATION.
func (s *Set) Set(spec string) error {
	name, duration, timed := strings.Cut(strings.TrimSpace(spec), "=")
	if !slices.ContainsFunc(Catalogue, func(e Entry) bool { return e.Name == Name(name) }) {
		return fmt.Errorf("no fault is named %q; --list-faults shows them", name)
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
func (*Set) Type() string { return "NAME[=DURATION]" }

func (s *Set) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var names []string
	for name := range s.faults {
		names = append(names, string(name))
	}
	slices.Sort(names)
	return strings.Join(names, ",")
}
