// Package ready decides when a kops cluster is ready for tests. Named gates
// each answer "ready" or "waiting for X because Y".
package ready

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
)

// The gates, in the order in which a cluster usually passes them.
const (
	Instances  = "instances"
	DNS        = "dns"
	API        = "api"
	Nodes      = "nodes"
	Workloads  = "workloads"
	Kubelets   = "kubelets"
	Extensions = "extensions"
	Kops       = "kops"
)

type gate struct {
	name string
	// check returns nil, a *Waiting, or another error if the state is unknown.
	check func(context.Context) error
	// after names the gates that must be passing before this one is checked.
	after []string
	// whileFailing and whilePassing are the pauses between checks.
	whileFailing, whilePassing time.Duration
	// explain, if set, returns more evidence, or nil, when the wait has failed.
	explain func(context.Context) error
}

// Waiting is a gate's answer when the cluster is not ready.
type Waiting struct {
	For, Because string
	// Hopeless is set if waiting cannot help.
	Hopeless bool
	// optional is set if the cluster counts as ready even so. The gate then only warns.
	optional bool
}

func (w *Waiting) Error() string { return "waiting for " + w.For + " because " + w.Because }

func waiting(what, format string, args ...any) *Waiting {
	return &Waiting{For: what, Because: fmt.Sprintf(format, args...)}
}

// A problem is one reason to wait.
type problem struct {
	// worker, if set, is the worker machine that has the problem.
	worker, text string
	// cause is zero if no rule explains the problem.
	cause failure.Cause
}

// shown bounds the problems in one answer, for clusters of thousands of nodes.
const shown = 5

func waitingOn(what string, problems []problem) error {
	if len(problems) == 0 {
		return nil
	}
	var texts []string
	var causes []failure.Cause
	for _, p := range problems[:min(shown, len(problems))] {
		texts = append(texts, p.text)
		if p.cause.Rule != "" {
			causes = append(causes, p.cause)
		}
	}
	if more := len(problems) - shown; more > 0 {
		texts = append(texts, fmt.Sprintf("and %d more", more))
	}
	return failure.Wrap(&Waiting{For: what, Because: strings.Join(texts, "; ")}, causes...)
}

// sorted puts problems in a stable order, so that an answer changes only when the cluster does.
func sorted(problems []problem) []problem {
	slices.SortFunc(problems, func(a, b problem) int { return strings.Compare(a.text, b.text) })
	return problems
}

func sameText(a, b problem) bool { return a.text == b.text }

// shortage is one problem for each missing machine, so that each counts against Options.MaxUnready.
func shortage(group string, worker bool, missing int, text string) []problem {
	if !worker {
		return []problem{{text: text}}
	}
	problems := make([]problem, max(missing, 1))
	for i := range problems {
		problems[i] = problem{worker: fmt.Sprintf("%s/missing-%d", group, i), text: text}
	}
	return problems
}
