package release

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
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
	// Wanted names what the client could not get.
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

// Causes lets the deployer diagnose the error without reading its text.
func (e *Error) Causes() []failure.Cause {
	return []failure.Cause{{Rule: failure.Download, Subject: e.Wanted}}
}

// add appends the attempts in err, or err itself as one attempt.
func (e *Error) add(source string, err error) {
	if other, ok := errors.AsType[*Error](err); ok {
		e.Attempts = append(e.Attempts, other.Attempts...)
	} else {
		e.Attempts = append(e.Attempts, Attempt{Source: source, Reason: err.Error(), Tries: 1})
	}
}

// A diskError is the cache's fault, and another source would not help.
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
