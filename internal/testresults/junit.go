package testresults

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// RunnerSuite has a case for each verb of each call, so two of one name are not attempts of one test.
const RunnerSuite = "kubetest2"

// A junitCase is a testcase element. It has the first failure or error, and the last failed attempt.
type junitCase struct {
	attributes       map[string]string
	failure, skipped *junitProblem
	// flake is how Maven's Surefire lists a failed attempt of a test that passed.
	flake *junitProblem
}

type junitProblem struct {
	element, message, kind string
	text                   []byte
}

// A junitReader collects the suites of one file.
type junitReader struct {
	budget *budget
	suites []Suite
	// depth counts the open testsuite and testsuites elements.
	depth int
	// current and problem are the open elements of their kinds, or nil.
	current *junitCase
	problem *junitProblem
	// failed holds the current suite's failed tests, since a later case may be another attempt.
	failed map[testID]int
	// clock is the current suite's. guessed has the places of the tests whose start comes from a suite's clock.
	clock   suiteClock
	guessed []testIndex
	// stampsEnds is set once a suite has shown that the writer's timestamps are not starts.
	stampsEnds bool
}

func readJUnit(ctx context.Context, r io.Reader, b *budget) ([]Suite, error) {
	scanner := newXMLScanner(r)
	t, err := scanner.next(ctx)
	if !isSuite(t.name) {
		return nil, cmp.Or(context.Cause(ctx), errNotAReport)
	}
	j := junitReader{budget: b}
	for err == nil {
		err = j.take(t)
		if err == nil {
			t, err = scanner.next(ctx)
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
		return j.suites, err
	case j.depth > 0 || j.current != nil || t.name != "":
		return j.suites, errCutOff
	}
	return j.suites, nil
}

func isSuite(element string) bool { return element == "testsuites" || element == "testsuite" }

func (j *junitReader) take(t tag) error {
	if j.problem != nil {
		j.problem.text = appendBounded(j.problem.text, t.before)
	}
	var err error
	if t.starts {
		err = j.start(t)
	}
	switch {
	case !t.ends || err != nil:
	case isSuite(t.name):
		j.depth--
		j.endClock()
	case j.problem != nil && j.problem.element == t.name:
		j.problem = nil
	case t.name == "testcase" && j.current != nil:
		err = j.add(&j.suites[len(j.suites)-1], *j.current)
		j.current, j.problem = nil, nil
	}
	return err
}

func (j *junitReader) start(t tag) error {
	if isSuite(t.name) {
		j.depth++
	}
	if t.name == "testsuite" || t.name == "testcase" && j.suites == nil {
		var suite Suite
		if t.name == "testsuite" {
			suite.Name, suite.started = t.attributes["name"], t.attributes["timestamp"]
		}
		j.endClock()
		if t.name == "testsuite" {
			j.clock = suiteClock{start: parseTime(suite.started), stated: Test{Seconds: parseSeconds(t.attributes["time"])}.duration()}
		}
		j.suites, j.failed = append(j.suites, suite), map[testID]int{}
		if err := j.budget.spend(len(suite.Name) + len(suite.started)); err != nil {
			return err
		}
	}
	problem := &junitProblem{element: t.name, message: t.attributes["message"], kind: t.attributes["type"]}
	switch {
	case t.name == "testcase" && j.current != nil:
		return errors.New("a testcase element is not closed")
	case t.name == "testcase":
		j.current = &junitCase{attributes: t.attributes}
	case j.current == nil && j.suites != nil && (t.name == "failure" || t.name == "error"):
		j.suites[len(j.suites)-1].unsuccessful = true
	case j.current == nil:
		if t.name == "property" && j.suites != nil {
			j.suites[len(j.suites)-1].takeProperty(t.attributes["name"], t.attributes["value"])
		}
	case t.name == "failure", t.name == "error":
		j.problem, j.current.failure = problem, cmp.Or(j.current.failure, problem)
	case t.name == "skipped":
		j.problem, j.current.skipped = problem, problem
	case t.name == "flakyFailure", t.name == "flakyError":
		j.problem, j.current.flake = problem, problem
	}
	return nil
}

// takeProperty reads the properties that Ginkgo 2 writes, of which SuiteSucceeded is the first.
func (s *Suite) takeProperty(name, value string) {
	switch {
	case name == "SuiteSucceeded":
		s.Filters = &Filters{}
		s.unsuccessful = value == "false"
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

func (j *junitReader) add(suite *Suite, c junitCase) error {
	test := c.test()
	if suite.Filters != nil {
		// Ginkgo does not list its tests in the order in which they ran.
		test.Start = startByFailure(test, c.failureText())
		test = fromGinkgoJUnit(test)
		test.class = ""
		return j.budget.keep(&suite.Tests, test)
	}
	inTurn := j.clock.next(test)
	earlier, isRetry := j.failed[test.id()]
	switch {
	case isRetry && test.Outcome.passed():
		suite.Tests[earlier].Outcome = Flaked
		delete(j.failed, test.id())
		return nil
	case isRetry && test.Outcome == Failed:
		return nil
	case test.Outcome == Failed && suite.Name != RunnerSuite:
		j.failed[test.id()] = len(suite.Tests)
	}
	if test.Start.IsZero() {
		test.Start = inTurn
		j.guessed = append(j.guessed, testIndex{len(j.suites) - 1, len(suite.Tests)})
	}
	return j.budget.keep(&suite.Tests, test)
}

type testIndex struct{ suite, test int }

// endClock takes back the starts that it has worked out, if a suite shows that they are wrong.
func (j *junitReader) endClock() {
	j.stampsEnds = j.stampsEnds || j.clock.endsInFuture()
	for len(j.guessed) > 0 {
		last := j.guessed[len(j.guessed)-1]
		isWrong := j.stampsEnds || last.suite == len(j.suites)-1 && !j.clock.ranInTurn()
		if !isWrong {
			break
		}
		j.suites[last.suite].Tests[last.test].Start = time.Time{}
		j.guessed = j.guessed[:len(j.guessed)-1]
	}
	j.clock = suiteClock{}
}

func (c junitCase) failureText() string {
	if c.failure == nil {
		return ""
	}
	return unescape(c.failure.text)
}

// parseSeconds returns zero for what is no duration.
func parseSeconds(text string) float64 {
	seconds, err := strconv.ParseFloat(text, 64)
	if err == nil && seconds > 0 && !math.IsInf(seconds, 0) {
		return seconds
	}
	return 0
}

var sourcePlace = regexp.MustCompile(`[\w./@+-]+\.(?:go|py|sh|bats|java|[jt]s|rb|rs):\d+`)

func (c junitCase) test() Test {
	test := Test{Name: c.attributes["name"], Outcome: Passed, class: c.attributes["classname"]}
	test.Start, test.Seconds = parseTime(c.attributes["timestamp"]), parseSeconds(c.attributes["time"])
	problem := cmp.Or(c.failure, c.skipped, c.flake)
	switch problem {
	case nil:
		return test
	case c.failure:
		test.Outcome = Failed
		if ginkgoOutcome(problem.kind, problem.message) == Interrupted {
			test.Outcome = Interrupted
		}
	case c.skipped:
		test.Outcome = Skipped
	default:
		test.Outcome = Flaked
	}
	// The attribute may be the whole message, the start of the text, or a bare "Failed".
	message := strings.TrimSpace(problem.message)
	body := strings.TrimSpace(unescape(problem.text))
	if message != "Failed" && !strings.Contains(body, message) {
		body = strings.TrimSpace(message + "\n" + body)
	}
	test.Message = bounded(cmp.Or(body, message))
	test.Place = strings.Clone(sourcePlace.FindString(test.Message))
	if file := c.attributes["file"]; test.Place == "" && file != "" {
		test.Place = strings.TrimSuffix(file+":"+c.attributes["line"], ":")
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
