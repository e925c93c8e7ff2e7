// Package deployer is the kubetest2 deployer for kOps. Each verb has a file that lists its steps: build.go, up.go,
// upgrade.go, isup.go, dumplogs.go, down.go and publish.go. kubetest2.go offers them to kubetest2's own app.Main.
package deployer

import (
	"context"

	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// A Verb is one top-level part of a run.
type Verb struct {
	// Name is that of its span, and of its JUnit case.
	Name  string
	Phase Phase
	// Wanted reports whether the command line asks for the verb.
	Wanted func(*plan.Plan) bool
	Run    run.Func
	// Steps, if set, returns the steps that Run runs. --dry-run prints their commands.
	Steps func(*run.State) []step.Step
	// Remark, if set, follows the name in the output of --dry-run.
	Remark func(*run.State) string
}

// A Phase decides when a verb runs, and which time limit applies to it.
type Phase int

// The phases, in order. A signal or the deadline stops the first three at once.
const (
	// Setup verbs run until one fails.
	Setup Phase = iota
	// Test runs if Setup passed.
	Test
	// AfterTest runs if Setup passed, whatever the result of Test.
	AfterTest
	// Dump runs if anything failed. After a signal it gets the start of the grace period.
	Dump
	// Cleanup always runs, and may use the whole grace period.
	Cleanup
	// Publish runs if everything passed, Down included, and no signal has come.
	Publish
)

// creating wraps a verb that creates things, and may lease a project to create them in.
func creating(do run.Func) run.Func {
	return func(ctx context.Context, s *run.State) error {
		err := s.Lease.Guard(ctx, s.Lease.CheckGivenProject, func(ctx context.Context) error { return do(ctx, s) })
		s.Failed = s.Failed || err != nil
		return err
	}
}
