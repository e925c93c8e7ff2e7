package driver

import (
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/prow"
)

// leastGrace is the shortest grace period that is taken from Prow. Prow's default, 15 seconds, is too short to
// delete a cluster, so Down's time then comes out of the job's timeout.
const leastGrace = time.Minute

// A schedule says when a run starts to shut down without a signal, and how long it then has to clean up.
type schedule struct {
	// cause is nil if the run has no limit.
	cause error
	// work is the time left for all verbs but Down. It is negative if the invocation starts after the deadline.
	work  time.Duration
	grace time.Duration
}

// schedule uses --deadline, or else the Prow job's timeout, because a wrapper script does not forward Prow's signal.
func (o *options) schedule(now time.Time) schedule {
	s := schedule{grace: o.GracePeriod}
	if o.Deadline > 0 {
		s.cause, s.work = deadlineError(o.Deadline, ""), o.Deadline
		if o.Down {
			s.work -= s.grace
		}
	}
	job, inProw := prow.ReadLimits(o.env)
	if !inProw || o.deadlineGiven {
		return s
	}
	limit := job.Timeout
	switch {
	case o.graceGiven:
	case job.GracePeriod >= leastGrace:
		s.grace = job.GracePeriod
	case o.Down:
		s.grace = min(s.grace, job.Total()/4)
	}
	if o.Down && s.grace < job.Total() {
		limit = min(limit, job.Total()-s.grace)
	}
	s.cause = deadlineError(limit, " that the Prow job's timeout sets")
	s.work = limit - job.Elapsed(o.env, now)
	return s
}

func deadlineError(limit time.Duration, source string) error {
	return failure.Cause{Rule: failure.Deadline, Key: limit.String()}.Errorf("reached the --deadline of %s%s", limit, source)
}

// A watchedValue records whether its flag was given. pflag's Changed also counts an empty value, which means unset.
type watchedValue struct {
	pflag.Value
	given *bool
}

func (v watchedValue) Set(text string) error {
	*v.given = strings.TrimSpace(text) != ""
	return v.Value.Set(text)
}

func watch(flag *pflag.Flag, given *bool) { flag.Value = watchedValue{flag.Value, given} }
