package ready

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// A Verdict is what one gate says of the cluster.
type Verdict string

// The verdicts. Only Passed and Warned let the cluster count as ready.
const (
	Passed   Verdict = "passed"
	Warned   Verdict = "warned"
	Failed   Verdict = "failed"
	Unknown  Verdict = "unknown"
	NotAsked Verdict = "not-asked"
)

// An Answer is a gate's verdict, with its reason unless it passed.
type Answer struct {
	Gate    string  `json:"gate"`
	Verdict Verdict `json:"result"`
	Detail  string  `json:"detail,omitempty"`
}

// Blocks reports whether the answer keeps the cluster from being ready.
func (a Answer) Blocks() bool { return a.Verdict != Passed && a.Verdict != Warned }

func (b *gateStatus) answerOf(gate string, err error) Answer {
	_, isWaiting := errors.AsType[*Waiting](err)
	switch {
	case err == nil:
		return Answer{Gate: gate, Verdict: Passed}
	case errors.Is(err, errNotChecked):
		return Answer{gate, Unknown, "an earlier gate was failing"}
	case !b.blocks(gate, err):
		return Answer{gate, Warned, describe(err)}
	case isWaiting:
		return Answer{gate, Failed, describe(err)}
	}
	return Answer{gate, Unknown, describe(err)}
}

// askUntilPassing repeats a pass for options.Retry. The passes share their watches, so each object is sent once.
func askUntilPassing(ctx context.Context, watched []gate, last gate, options Options) ([]Answer, error) {
	giveUp := time.Now().Add(options.Retry)
	for {
		answers, err := askEach(ctx, watched, last, options)
		if err == nil || !time.Now().Before(giveUp) {
			return answers, err
		}
		step.Progress(ctx, "waiting for the gate "+answers[slices.IndexFunc(answers, Answer.Blocks)].Gate)
		if poll.Sleep(ctx, time.Second) != nil {
			return answers, err
		}
	}
}

// askEach goes on after a failure, with the gates that do not depend on that one.
func askEach(ctx context.Context, watched []gate, last gate, options Options) ([]Answer, error) {
	for _, g := range watched {
		last.after = append(last.after, g.name)
	}
	b := newGateStatus(nil, options.Warn)
	var answers []Answer
	var errs []error
	for _, g := range append(watched, last) {
		if g.check == nil {
			continue
		}
		needed := slices.IndexFunc(answers, func(a Answer) bool { return a.Blocks() && slices.Contains(g.after, a.Gate) })
		if needed >= 0 {
			answers = append(answers, Answer{g.name, NotAsked, "it needs the " + answers[needed].Gate + " gate"})
			continue
		}
		err := g.check(ctx)
		answers = append(answers, b.answerOf(g.name, err))
		if b.blocks(g.name, err) {
			errs = append(errs, fmt.Errorf("%s: %w", g.name, err))
		}
	}
	return answers, errors.Join(errs...)
}
