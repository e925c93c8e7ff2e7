package testresults

import (
	"regexp"
	"strings"
	"time"
)

// End is when the test ended, if Start is known.
func (t Test) End() time.Time { return t.Start.Add(t.duration()) }

func (t Test) duration() time.Duration { return time.Duration(t.Seconds * float64(time.Second)) }

// IsDisruptive reports whether Kubernetes' suite allows the test to break the cluster for a while.
func (t Test) IsDisruptive() bool {
	return strings.Contains(t.Name, "[Disruptive]") || strings.Contains(t.Name, "[Serial]")
}

// parseTime reads a JUnit timestamp, or returns zero. One without a zone is in this machine's, since the tester ran here.
func parseTime(text string) time.Time {
	text = strings.TrimSpace(text)
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		at, _ = time.ParseInLocation(junitTime, text, time.Local)
	}
	return at
}

// ginkgoFailureTime follows the place of a failure in Ginkgo 2's JUnit.
var ginkgoFailureTime = regexp.MustCompile(`\nIn \[[^\]]+\] at: \S+ @ (\d\d/\d\d/\d\d \d\d:\d\d:\d\d(?:\.\d+)?)`)

// startByFailure works back from the time of a failure, which is near the test's end. It returns zero if the text has none.
func startByFailure(test Test, text string) time.Time {
	m := ginkgoFailureTime.FindStringSubmatch(text)
	if m == nil {
		return time.Time{}
	}
	failed, err := time.ParseInLocation("01/02/06 15:04:05", m[1], time.Local)
	if err != nil {
		return time.Time{}
	}
	return failed.Add(-test.duration())
}

// A suiteClock works out when the cases of a JUnit suite started, on the assumption that they ran in turn.
type suiteClock struct {
	start time.Time
	// stated is the suite's own duration, or zero, and elapsed is the sum of its cases' so far.
	stated, elapsed time.Duration
}

// next returns the start of the next case, or zero.
func (c *suiteClock) next(test Test) time.Time {
	before := c.elapsed
	c.elapsed += test.duration()
	if c.start.IsZero() {
		return time.Time{}
	}
	return c.start.Add(before)
}

// ranInTurn reports whether the cases' durations fit in the suite's. Both are rounded.
func (c *suiteClock) ranInTurn() bool {
	return c.stated == 0 || c.elapsed <= c.stated+c.stated/100+time.Second
}

// endsInFuture is true of a fresh report whose timestamp is when it was written, as go-junit-report's is.
func (c *suiteClock) endsInFuture() bool {
	return !c.start.IsZero() && time.Until(c.start.Add(max(c.stated, c.elapsed))) > time.Second
}
