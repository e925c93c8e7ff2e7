// Package failure attaches typed causes to errors, so that the diagnosis of a
// failure does not depend on the wording of its message.
package failure

import (
	"fmt"
	"slices"
)

// A Cause names the rule of package diagnose that explains an error, and fills in that rule's summary.
// It is stored in steps.json.
type Cause struct {
	Rule Rule `json:"rule"`
	// Key tells two findings of one rule apart, as a cluster's name does. It fills {key}.
	Key string `json:"key,omitempty"`
	// Subject is an object that failed, such as a node. It is one of {items}.
	Subject string `json:"subject,omitempty"`
	// Detail says how it failed, as an error code does. It is one of {names}.
	Detail string `json:"detail,omitempty"`
}

// Errorf is fmt.Errorf for an error with this cause.
func (c Cause) Errorf(format string, args ...any) error { return Wrap(fmt.Errorf(format, args...), c) }

// A Causer is an error that knows its causes.
type Causer interface {
	error
	Causes() []Cause
}

type causeError struct {
	error
	causes []Cause
}

func (e *causeError) Unwrap() error   { return e.error }
func (e *causeError) Causes() []Cause { return e.causes }

// Wrap adds causes to err and keeps its message. It returns nil if err is nil.
func Wrap(err error, causes ...Cause) error {
	if err == nil || len(causes) == 0 {
		return err
	}
	return &causeError{err, causes}
}

// In returns the distinct causes of err and of every error that it wraps.
func In(err error) []Cause {
	var causes []Cause
	for queue := []error{err}; len(queue) > 0; queue = queue[1:] {
		//nolint:errorlint // errors.As would stop at the first match.
		if causer, ok := queue[0].(Causer); ok {
			for _, cause := range causer.Causes() {
				if !slices.Contains(causes, cause) {
					causes = append(causes, cause)
				}
			}
		}
		switch wrapper := queue[0].(type) { //nolint:errorlint // As above.
		case interface{ Unwrap() error }:
			queue = append(queue, wrapper.Unwrap())
		case interface{ Unwrap() []error }:
			queue = append(queue, wrapper.Unwrap()...)
		}
	}
	return causes
}

// Mask returns a copy of causes with mask applied to their text.
func Mask(causes []Cause, mask func(string) string) (masked []Cause) {
	for _, c := range causes {
		masked = append(masked, Cause{c.Rule, mask(c.Key), mask(c.Subject), mask(c.Detail)})
	}
	return masked
}
