package release

import (
	"errors"
	"fmt"
	"strings"
)

// An Attempt is one source that failed.
type Attempt struct {
	// Source is a URL, or words for a source that has none.
	Source string `json:"source"`
	Reason string `json:"reason"`
	Tries  int    `json:"tries"`
}

// An Error says that every source failed.
type Error struct {
	// Wanted is what could not be had.
	Wanted   string    `json:"wanted"`
	Attempts []Attempt `json:"attempts"`
}

func (e *Error) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "cannot get %s from any source:", e.Wanted)
	for _, a := range e.Attempts {
		fmt.Fprintf(&text, "\n  %s: %s", a.Source, a.Reason)
		if a.Tries > 1 {
			fmt.Fprintf(&text, " (%d tries)", a.Tries)
		}
	}
	return text.String()
}

// add takes over the attempts of err, or makes one of it.
func (e *Error) add(source string, err error) {
	if other, ok := errors.AsType[*Error](err); ok {
		e.Attempts = append(e.Attempts, other.Attempts...)
	} else {
		e.Attempts = append(e.Attempts, Attempt{Source: source, Reason: err.Error(), Tries: 1})
	}
}

// A refusal is an answer that asking again will not change.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func refuse(err error) error { return refusal{err} }

func isRefusal(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok
}

// A diskError is the cache's fault, and no other source would fare better.
type diskError struct{ error }

func (d diskError) Unwrap() error { return d.error }

func onDisk(err error) error {
	if err == nil {
		return nil
	}
	return diskError{err}
}

func isDiskError(err error) bool {
	_, ok := errors.AsType[diskError](err)
	return ok
}
