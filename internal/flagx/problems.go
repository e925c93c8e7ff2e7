package flagx

import (
	"errors"
	"fmt"
)

// Problems collects what is wrong with a command line, so that all is reported at once.
type Problems []error

// Addf adds a problem.
func (p *Problems) Addf(format string, args ...any) { *p = append(*p, fmt.Errorf(format, args...)) }

// Check adds err, if there is one, as a problem with the named flag.
func (p *Problems) Check(flag string, err error) {
	if err != nil {
		p.Addf("%s: %w", flag, err)
	}
}

// Err returns the problems as one error, or nil.
func (p *Problems) Err() error { return errors.Join(*p...) }
