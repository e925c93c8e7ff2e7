package report

import (
	"encoding/xml"
	"errors"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
)

// unfinished is the failure of a span that was running when the file was last written.
const unfinished = "did not finish: the process was killed, or is still running"

type suite struct {
	XMLName  xml.Name   `xml:"testsuite"`
	Name     string     `xml:"name,attr"`
	Failures int        `xml:"failures,attr"`
	Tests    int        `xml:"tests,attr"`
	Time     float64    `xml:"time,attr"`
	Cases    []testCase `xml:"testcase"`
}

type testCase struct {
	Name      string  `xml:"name,attr"`
	ClassName string  `xml:"classname,attr"`
	Time      float64 `xml:"time,attr"`
	// Spyglass prints the text of <failure>, and nothing of <error>.
	Failure   string `xml:"failure,omitempty"`
	Skipped   string `xml:"skipped,omitempty"`
	SystemOut string `xml:"system-out,omitempty"`
}

func seconds(span step.Span) float64 {
	if span.Result == step.Running {
		return 0
	}
	return float64(span.Duration().Milliseconds()) / 1000
}

func (s *suite) add(span step.Span, failure string) {
	c := testCase{Name: span.Title(), ClassName: s.Name, Time: seconds(span)}
	switch span.Result {
	case step.Failed:
		c.Failure = failure
	case step.Running:
		c.Failure = unfinished
	case step.Stopped:
		c.Skipped = span.Detail
	case step.Warned:
		c.SystemOut = span.Detail
	case step.Passed:
	}
	s.Tests++
	if c.Failure != "" {
		s.Failures++
	}
	s.Cases = append(s.Cases, c)
}

// write relies on encoding/xml to replace the characters that XML cannot hold.
func (s *suite) write(path string) error {
	data, err := xml.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return safefile.Write(path, []byte(xml.Header+string(data)+"\n"), 0o644)
}

// asStep reports a failed step as skipped. Spyglass and Testgrid read every JUnit file, and would count the
// failure twice: for the step and for its verb.
func asStep(span step.Span) step.Span {
	switch span.Result {
	case step.Failed:
		span.Result = step.Stopped
		span.Detail = "failed; junit_runner.xml has the result of " + span.Path[0] + ": " + span.Detail
	case step.Running:
		span.Result, span.Detail, span.End = step.Stopped, unfinished, span.Start
	case step.Passed, step.Warned, step.Stopped:
	}
	return span
}

// writeJUnit writes the cases that Testgrid knows, and any other verb that failed, to junit_runner.xml. The
// steps go to a separate file.
func (r *Report) writeJUnit(spans []step.Span) error {
	verbs, steps := &suite{Name: testresults.RunnerSuite}, &suite{Name: "kubetest2-kops"}
	for _, span := range spans {
		switch {
		case len(span.Path) > 1:
			steps.add(asStep(span), "")
		case !slices.Contains(r.Cases, span.Name()) && span.Result != step.Failed:
			steps.add(span, span.Detail)
		case span.Name() != step.TestVerb || !r.OmitTest:
			failure := span.Detail
			if cause, ok := r.Cause(span); ok {
				failure = cause.String() + "\n\n" + failure
			}
			verbs.add(span, failure)
		}
		switch {
		case span.Title() == step.ScriptVerb: // It spans the verbs before it.
			verbs.Time = seconds(span)
		case len(span.Path) == 1:
			verbs.Time += seconds(span)
		}
	}
	steps.Time = verbs.Time
	return errors.Join(verbs.write(r.path("junit_runner.xml")), steps.write(r.path("junit_steps.xml")))
}
