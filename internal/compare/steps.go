package compare

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"

	"github.com/kubetest2kops/kubetest2-kops/internal/runfiles"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
)

// A step is much slower if it takes both SlowerFactor times as long and SlowerSeconds more.
const (
	SlowerFactor  = 1.5
	SlowerSeconds = 60
)

// A SlowerStep is a verb, a step or a gate that passed in the green run, and took much longer in the red one.
type SlowerStep struct {
	Name         string  `json:"name"`
	GreenSeconds float64 `json:"greenSeconds"`
	RedSeconds   float64 `json:"redSeconds"`
	// Failed is whether it failed, or was stopped, in the red run.
	Failed bool `json:"failed,omitempty"`
}

const runnerFile = "junit_runner.xml"

type trace struct {
	// times holds the longest time of each step, which several calls may have run.
	times map[string]timing
	// verbsOnly is set if the times are from runnerFile.
	verbsOnly bool
	// incomplete says why a time may be missing.
	incomplete error
	// reports are the test reports that the run recorded.
	reports []string
}

type timing struct {
	seconds float64
	failed  bool
}

func (t *trace) add(name string, seconds float64, failed bool) {
	if seconds >= t.times[name].seconds {
		t.times[name] = timing{math.Round(seconds*10) / 10, failed}
	}
}

func readTrace(ctx context.Context, dir fs.FS) (trace, error) {
	t := trace{times: map[string]timing{}}
	stepsErr := t.readSteps(dir)
	if stepsErr == nil {
		return t, nil
	}
	t.verbsOnly, t.incomplete = true, firstUnreadable([]error{stepsErr})
	err := runfiles.Stream(dir, runnerFile, func(r io.Reader) error {
		suites, err := testresults.Read(ctx, runnerFile, r)
		for _, suite := range suites {
			for _, verb := range suite.Tests {
				t.add(verb.Name, verb.Seconds, verb.Outcome != testresults.Passed)
			}
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = cmp.Or(t.incomplete, fmt.Errorf("there is no %s or %s", step.FileName, runnerFile))
	}
	return t, err
}

func (t *trace) readSteps(dir fs.FS) error {
	var file step.File
	err := runfiles.Parse(dir, step.FileName, func(data []byte) error {
		if bytes.Count(data, []byte(",")) > maxTraceValues {
			return tooManyValues(maxTraceValues)
		}
		return json.Unmarshal(data, &file)
	})
	if err != nil {
		return err
	}
	if file.Format != step.FileFormat {
		return fmt.Errorf("%s is not of format %d", step.FileName, step.FileFormat)
	}
	for _, span := range file.Spans {
		if span.Tests != nil {
			t.reports = append(t.reports, span.Tests.Reports...)
		}
		if span.Result == step.Running {
			t.incomplete = cmp.Or(t.incomplete, fmt.Errorf("%s did not finish", span.Title()))
		} else {
			t.add(span.Title(), span.End.Sub(span.Start).Seconds(), span.Result == step.Failed || span.Result == step.Stopped)
		}
	}
	return nil
}

// slowerSteps puts the step that lost the most time first.
func slowerSteps(green, red trace) (slower []SlowerStep, gaps []string) {
	shared := 0
	for _, name := range allKeys(green.times, nil) {
		before := green.times[name]
		after, inRed := red.times[name]
		if !inRed || before.failed {
			continue
		}
		shared++
		if after.seconds >= before.seconds*SlowerFactor && after.seconds >= before.seconds+SlowerSeconds {
			slower = append(slower, SlowerStep{name, before.seconds, after.seconds, after.failed})
		}
	}
	slices.SortStableFunc(slower, func(a, b SlowerStep) int {
		return cmp.Compare(b.RedSeconds-b.GreenSeconds, a.RedSeconds-a.GreenSeconds)
	})
	gaps = reasons(green.incomplete, red.incomplete)
	switch {
	case shared == 0:
		gaps = append(gaps, "no step that passed in GREEN ended in RED")
	case green.verbsOnly != red.verbsOnly && len(gaps) == 0:
		gaps = append(gaps, "one run has no "+step.FileName+", so only whole verbs were compared")
	}
	return slower, gaps
}
