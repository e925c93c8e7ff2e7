package testresults

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html/charset"
)

type (
	junitCase struct {
		Name     string         `xml:"name,attr"`
		Class    string         `xml:"classname,attr"`
		Time     string         `xml:"time,attr"`
		File     string         `xml:"file,attr"`
		Line     string         `xml:"line,attr"`
		Failures []junitProblem `xml:"failure"`
		Errors   []junitProblem `xml:"error"`
		Skipped  *junitProblem  `xml:"skipped"`
		// Maven's Surefire lists the failed attempts of a test that passed.
		FlakyFailures []junitProblem `xml:"flakyFailure"`
		FlakyErrors   []junitProblem `xml:"flakyError"`
	}
	junitProblem struct {
		Message string `xml:"message,attr"`
		Type    string `xml:"type,attr"`
		Text    string `xml:",chardata"`
	}
)

// A junitReader collects the suites of one file.
type junitReader struct {
	suites []Suite
	// failed holds the current suite's failed tests by class and name, since a later case may be another attempt.
	failed map[[2]string]int
}

func readJUnit(ctx context.Context, r io.Reader) ([]Suite, error) {
	decoder := xml.NewDecoder(r)
	decoder.CharsetReader = charset.NewReaderLabel
	var j junitReader
	for isJUnit := false; ; {
		token, err := decoder.Token()
		start, isStart := token.(xml.StartElement)
		if isStart && !isJUnit {
			if isJUnit = start.Name.Local == "testsuites" || start.Name.Local == "testsuite"; !isJUnit {
				return nil, ErrNotAReport
			}
		}
		if isStart {
			err = j.element(decoder, start)
		}
		switch err = cmp.Or(context.Cause(ctx), err); {
		case err != nil && !isJUnit:
			return nil, ErrNotAReport
		case errors.Is(err, io.EOF):
			return j.suites, nil
		case err != nil:
			return j.suites, err
		}
	}
}

func attribute(start xml.StartElement, name string) string {
	if i := slices.IndexFunc(start.Attr, func(a xml.Attr) bool { return a.Name.Local == name }); i >= 0 {
		return start.Attr[i].Value
	}
	return ""
}

func (j *junitReader) element(decoder *xml.Decoder, start xml.StartElement) error {
	if start.Name.Local == "testsuite" || start.Name.Local == "testcase" && j.suites == nil {
		j.suites, j.failed = append(j.suites, Suite{}), map[[2]string]int{}
	}
	if j.suites == nil {
		return nil
	}
	suite := &j.suites[len(j.suites)-1]
	switch start.Name.Local {
	case "testsuite":
		suite.Name, suite.started = attribute(start, "name"), attribute(start, "timestamp")
	case "property":
		suite.takeProperty(attribute(start, "name"), attribute(start, "value"))
	case "testcase":
		var c junitCase
		if err := decoder.DecodeElement(&c, &start); err != nil {
			return err
		}
		j.add(suite, c)
	}
	return nil
}

// takeProperty reads the properties that Ginkgo 2 writes, of which SuiteSucceeded is the first.
func (s *Suite) takeProperty(name, value string) {
	switch {
	case name == "SuiteSucceeded":
		s.Filters = &Filters{}
	case s.Filters == nil || value == "":
	case name == "FocusStrings":
		s.Filters.Focus = []string{value}
	case name == "SkipStrings":
		s.Filters.Skip = []string{value}
	case name == "LabelFilter":
		s.Filters.Labels = value
	case name == "DryRun":
		s.Filters.DryRun = value == "true"
	}
}

func (j *junitReader) add(suite *Suite, c junitCase) {
	test := c.test()
	if suite.Filters != nil {
		if test = fromGinkgoJUnit(test); !test.Setup || test.Outcome == Failed || test.Outcome == Interrupted {
			suite.Tests = append(suite.Tests, test)
		}
		return
	}
	key := [2]string{c.Class, c.Name}
	if i, again := j.failed[key]; again && test.Outcome != Skipped {
		if test.Outcome != Failed {
			suite.Tests[i].Outcome = Flaked
			delete(j.failed, key)
		}
		return
	}
	if test.Outcome == Failed {
		j.failed[key] = len(suite.Tests)
	}
	suite.Tests = append(suite.Tests, test)
}

var sourcePlace = regexp.MustCompile(`[\w./@+-]+\.(?:go|py|sh|bats|java|[jt]s|rb|rs):\d+`)

func (c junitCase) test() Test {
	test := Test{Name: c.Name, Outcome: Passed}
	if seconds, err := strconv.ParseFloat(c.Time, 64); err == nil && seconds > 0 && !math.IsInf(seconds, 0) {
		test.Seconds = seconds
	}
	var problem junitProblem
	switch failures, flakes := slices.Concat(c.Failures, c.Errors), slices.Concat(c.FlakyFailures, c.FlakyErrors); {
	case len(failures) > 0:
		if problem, test.Outcome = failures[0], Failed; ginkgoOutcome(problem.Type, problem.Message) == Interrupted {
			test.Outcome = Interrupted
		}
	case c.Skipped != nil:
		problem, test.Outcome = *c.Skipped, Skipped
	case len(flakes) > 0:
		problem, test.Outcome = flakes[len(flakes)-1], Flaked
	default:
		return test
	}
	// The attribute may be the whole message, the start of the text, or a bare "Failed".
	message, body := strings.TrimSpace(problem.Message), strings.TrimSpace(problem.Text)
	if message != "Failed" && !strings.Contains(body, message) {
		body = strings.TrimSpace(message + "\n" + body)
	}
	test.Message = bounded(cmp.Or(body, message))
	if test.Place = strings.Clone(sourcePlace.FindString(test.Message)); test.Place == "" && c.File != "" {
		test.Place = strings.TrimSuffix(c.File+":"+c.Line, ":")
	}
	return test
}

// ginkgoFailureText is how Ginkgo 2 words a failure in JUnit. A panic's value comes after the place.
var ginkgoFailureText = regexp.MustCompile(`(?s)^\[[A-Z]+\] (.*?)\nIn \[[^\]]+\] at: (\S+)(?:[^\n]*\n\n(.*?)\n\nFull Stack Trace)?`)

// fromGinkgoJUnit gives a test the name, message and place that it has in Ginkgo's JSON.
func fromGinkgoJUnit(test Test) Test {
	name, isTest := strings.CutPrefix(test.Name, "[It] ")
	// With OmitLeafNodeType no test has the "[It] " prefix, so recognise setup nodes by their own prefixes.
	test.Name, test.Setup = name, !isTest && setupNode.MatchString(name)
	if m := ginkgoFailureText.FindStringSubmatch(test.Message); m != nil {
		test.Message, test.Place = strings.TrimSuffix(m[1]+": "+m[3], ": "), m[2]
	}
	if test.Outcome == Skipped {
		test.Message = strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(test.Message, "pending"), "skipped"), " - ")
	}
	return test
}

var setupNode = regexp.MustCompile(`^\[(?:(?:Synchronized|Report)?(?:Before|After)Suite|DeferCleanup \(Suite\))\]|^$`)
