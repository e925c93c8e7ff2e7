package testresults

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/logs"
)

// These types hold the part of Ginkgo's types.Report that is read. Ginkgo's own
// would keep every test's output, and refuse the states of a later version.
type (
	ginkgoConfig struct {
		FocusStrings, SkipStrings []string
		LabelFilter               string
		DryRun                    bool
	}
	ginkgoSpec struct {
		ContainerHierarchyTexts            []string
		LeafNodeType, LeafNodeText, State  string
		StartTime                          time.Time
		RunTime                            time.Duration
		NumAttempts, MaxMustPassRepeatedly int
		Failure                            ginkgoFailure
		AdditionalFailures                 []struct{ Failure ginkgoFailure }
	}
	ginkgoFailure struct {
		Message, ForwardedPanic string
		Location                struct {
			FileName   string
			LineNumber int
		}
	}
)

// junitTime is the layout of a JUnit suite's timestamp.
const junitTime = "2006-01-02T15:04:05"

func readGinkgo(ctx context.Context, r io.Reader, b *budget) ([]Suite, error) {
	text, err := logs.Decode(r)
	if err != nil {
		return nil, errNotAReport
	}
	decoder := json.NewDecoder(&shortStrings{in: text})
	// Every report starts with these tokens. Other JSON files may be large, and are read no further.
	for _, want := range []json.Token{json.Delim('['), json.Delim('{'), "SuitePath"} {
		if token, _ := decoder.Token(); token != want {
			return nil, errNotAReport
		}
	}
	suites, err := readGinkgoSuites(ctx, decoder, b)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCutOff
	}
	return suites, err
}

func readGinkgoSuites(ctx context.Context, decoder *json.Decoder, b *budget) ([]Suite, error) {
	var suites []Suite
	err := skipValue(decoder)
	for err == nil {
		var suite Suite
		suite, err = readGinkgoSuite(ctx, decoder, b)
		suites = append(suites, suite)
		if err == nil && !decoder.More() {
			return suites, expect(decoder, ']')
		}
		if err == nil {
			err = expect(decoder, '{')
		}
	}
	return suites, err
}

// readGinkgoSuite reads the rest of an object that has been opened.
func readGinkgoSuite(ctx context.Context, decoder *json.Decoder, b *budget) (Suite, error) {
	suite := Suite{Filters: &Filters{}, fromJSON: true}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return suite, err
		}
		switch key {
		case "SuiteDescription":
			err = decoder.Decode(&suite.Name)
		case "SuiteSucceeded":
			var succeeded bool
			err = decoder.Decode(&succeeded)
			suite.unsuccessful = !succeeded
		case "StartTime":
			var start time.Time
			err = decoder.Decode(&start)
			suite.started = start.Format(junitTime)
		case "SuiteConfig":
			var config ginkgoConfig
			err = decoder.Decode(&config)
			suite.Filters = &Filters{Focus: config.FocusStrings, Skip: config.SkipStrings, Labels: config.LabelFilter, DryRun: config.DryRun}
		case "SpecReports":
			suite.Tests, err = readGinkgoSpecs(ctx, decoder, b)
		default:
			err = skipValue(decoder)
		}
		if err != nil {
			return suite, err
		}
	}
	return suite, expect(decoder, '}')
}

func readGinkgoSpecs(ctx context.Context, decoder *json.Decoder, b *budget) (tests []Test, err error) {
	if token, err := decoder.Token(); err != nil || token == nil {
		return nil, err
	}
	for decoder.More() {
		spec, err := readGinkgoSpec(decoder)
		if err == nil {
			err = cmp.Or(b.keep(&tests, spec.test()), context.Cause(ctx))
		}
		if err != nil {
			return tests, err
		}
	}
	return tests, expect(decoder, ']')
}

// readGinkgoSpec reads a field at a time, since a test's events and progress reports have no limit.
func readGinkgoSpec(decoder *json.Decoder) (ginkgoSpec, error) {
	var s ginkgoSpec
	fields := map[json.Token]any{
		"ContainerHierarchyTexts": &s.ContainerHierarchyTexts, "LeafNodeType": &s.LeafNodeType, "LeafNodeText": &s.LeafNodeText,
		"State": &s.State, "StartTime": &s.StartTime, "RunTime": &s.RunTime, "NumAttempts": &s.NumAttempts, "MaxMustPassRepeatedly": &s.MaxMustPassRepeatedly,
		"Failure": &s.Failure, "AdditionalFailures": &s.AdditionalFailures,
	}
	err := expect(decoder, '{')
	for err == nil && decoder.More() {
		var key json.Token
		key, err = decoder.Token()
		switch {
		case err != nil:
		case fields[key] != nil:
			err = decoder.Decode(fields[key])
		default:
			err = skipValue(decoder)
		}
	}
	if err != nil {
		return s, err
	}
	return s, expect(decoder, '}')
}

// skipValue passes over the next value. It holds only one member of a list or an object in memory.
func skipValue(decoder *json.Decoder) error {
	opening, err := decoder.Token()
	if _, isNested := opening.(json.Delim); !isNested {
		return err
	}
	for err == nil && decoder.More() {
		if opening == json.Delim('{') {
			_, err = decoder.Token()
		}
		if err == nil {
			err = decoder.Decode(new(json.RawMessage))
		}
	}
	if err == nil {
		_, err = decoder.Token()
	}
	return err
}

func expect(decoder *json.Decoder, want json.Delim) error {
	token, err := decoder.Token()
	if err == nil && token != want {
		err = fmt.Errorf("found %v in place of %v", token, want)
	}
	return err
}

var attemptHeading = regexp.MustCompile(`^Failure recorded during attempt \d+:\s*`)

func (s ginkgoSpec) test() Test {
	texts := slices.DeleteFunc(append(s.ContainerHierarchyTexts, s.LeafNodeText), func(text string) bool { return text == "" })
	test := Test{Name: strings.Join(texts, " "), Seconds: s.RunTime.Seconds(), Outcome: ginkgoOutcome(s.State, s.Failure.Message), Setup: s.LeafNodeType != "It"}
	test.Start = s.StartTime
	if test.Setup {
		test.Name = strings.TrimSpace("[" + s.LeafNodeType + "] " + test.Name)
	}
	failure := s.Failure
	// A test with MustPassRepeatedly has several attempts too.
	if test.Outcome == Passed && s.NumAttempts > 1 && s.MaxMustPassRepeatedly <= 1 {
		test.Outcome = Flaked
		for _, earlier := range s.AdditionalFailures {
			if attemptHeading.MatchString(earlier.Failure.Message) {
				failure = earlier.Failure
			}
		}
	}
	test.Message = bounded(attemptHeading.ReplaceAllString(failure.Message, ""))
	if failure.ForwardedPanic != "" {
		test.Message = bounded(test.Message + ": " + failure.ForwardedPanic)
	}
	if at := failure.Location; at.FileName != "" {
		test.Place = fmt.Sprintf("%s:%d", at.FileName, at.LineNumber)
	}
	return test
}

func ginkgoOutcome(state, message string) Outcome {
	switch state {
	case "passed":
		return Passed
	case "skipped", "pending":
		return Skipped
	case "interrupted":
		return Interrupted
	case "timedout":
		// Unlike a test's own timeout, the suite's says nothing about the test.
		if strings.HasPrefix(message, "A suite timeout occurred") {
			return Interrupted
		}
	}
	return Failed
}
