package testresults

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/kubetest2kops/kubetest2-kops/internal/logs"
	"github.com/kubetest2kops/kubetest2-kops/internal/wording"
)

const (
	slowestKept = 5
	// maxMessage bounds a message in a summary. The report has all of it.
	maxMessage = 1000
)

// OtherClusters is the folder, among one cluster's artifacts, that holds those of other clusters.
const OtherClusters = "other-clusters"

// RecheckStep names the step that runs the gates again after tests have failed.
const RecheckStep = "check cluster"

// A Summary is the results of one call of a tester.
type Summary struct {
	// Reports are the files among the artifacts that the call wrote, with slashes.
	Reports []string `json:"reports,omitempty"`
	// Counted is false if the call left no report that could be read.
	Counted bool `json:"counted"`
	Passed  int  `json:"passed"`
	Skipped int  `json:"skipped"`
	// Failures and Flakes are all the tests that failed and flaked. A flake does not count as passed.
	Failures []Test `json:"failures,omitempty"`
	Flakes   []Test `json:"flakes,omitempty"`
	// Running are the tests that were running when the call was stopped.
	Running []Test `json:"running,omitempty"`
	Slowest []Test `json:"slowest,omitempty"`
	// Disruptive are the tests that ran and may have broken the cluster on purpose.
	Disruptive []Test `json:"disruptive,omitempty"`
}

// Summarize counts the tests of suites. All text passes through mask before it is shortened.
func Summarize(suites []Suite, mask func(string) string) Summary {
	s := Summary{Counted: len(suites) > 0}
	var ran []Test
	for _, suite := range suites {
		for _, test := range suite.Tests {
			if test.Outcome == Skipped {
				s.Skipped++
				continue
			}
			test.Name = oneLine(mask(test.Name))
			test.Place = oneLine(mask(test.Place))
			test.Message = clip(printable(mask(test.Message)), maxMessage)
			switch test.Outcome {
			case Failed:
				s.Failures = append(s.Failures, test)
			case Flaked:
				s.Flakes = append(s.Flakes, test)
			case Interrupted:
				s.Running = append(s.Running, Test{Name: test.Name, Seconds: test.Seconds, Start: test.Start, Setup: test.Setup})
			default:
				s.Passed++
			}
			if test.IsDisruptive() {
				s.Disruptive = append(s.Disruptive, Test{Name: test.Name, Seconds: test.Seconds, Start: test.Start})
			}
			if !test.Setup && test.Seconds > 0 {
				ran = append(ran, Test{Name: test.Name, Seconds: test.Seconds})
			}
		}
	}
	slices.SortStableFunc(ran, func(a, b Test) int { return cmp.Compare(b.Seconds, a.Seconds) })
	s.Slowest = slices.Clone(ran[:min(len(ran), slowestKept)])
	return s
}

// Counts is a line such as "5 passed, 1 failed, 0 flaked, 12 skipped".
func (s Summary) Counts() string {
	text := "no report"
	if s.Counted {
		text = fmt.Sprintf("%d passed, %d failed, %d flaked, %d skipped", s.Passed, len(s.Failures), len(s.Flakes), s.Skipped)
	}
	if len(s.Running) > 0 {
		text += fmt.Sprintf(", %d interrupted", len(s.Running))
	}
	return text
}

// Metadata is the summary for metadata.json. It has every key, and an empty value for what does not apply.
func (s Summary) Metadata() map[string]string {
	facts := map[string]string{
		"tests-failed-list": list(s.Failures, Test.problem), "tests-flaked-list": list(s.Flakes, Test.problem),
		"tests-interrupted-list": list(s.Running, Test.Timed), "tests-slowest-list": list(s.Slowest, Test.Timed),
	}
	for key, count := range map[string]int{"passed": s.Passed, "failed": len(s.Failures), "flaked": len(s.Flakes), "skipped": s.Skipped} {
		facts["tests-"+key] = ""
		if s.Counted {
			facts["tests-"+key] = strconv.Itoa(count)
		}
	}
	return facts
}

// list gives each test a line. Prow copies the metadata into every job's summary, so it is bounded.
func list(tests []Test, describe func(Test) string) string {
	var lines []string
	for _, test := range tests {
		lines = append(lines, describe(test))
	}
	return strings.Join(wording.First(lines, 50), "\n")
}

// Took is the test's time, rounded for people.
func (t Test) Took() time.Duration {
	took := t.duration()
	if took >= time.Minute {
		return took.Round(time.Second)
	}
	return took.Round(100 * time.Millisecond)
}

// Timed is the test's name and time.
func (t Test) Timed() string { return fmt.Sprintf("%s (%s)", t.Name, t.Took()) }

// Reason is the start of the message and the place, on one line.
func (t Test) Reason() string {
	reason := clip(oneLine(t.Message), 300)
	if t.Place != "" && !strings.Contains(reason, t.Place) {
		reason += " (" + t.Place + ")"
	}
	return strings.TrimSpace(reason)
}

func (t Test) problem() string { return strings.TrimSuffix(t.Name+": "+t.Reason(), ": ") }

// printable drops colour codes and control characters.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, logs.WithoutColour(text))
}

func oneLine(text string) string { return strings.Join(strings.Fields(printable(text)), " ") }

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
