// Package ready decides when a kops cluster is ready for tests. Named gates
// each answer "ready" or "waiting for X because Y".
package ready

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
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

// Gates returns the names of all gates.
func Gates() []string {
	return []string{Instances, DNS, API, Nodes, Workloads, Kubelets, Extensions, Kops}
}

type gate struct {
	name string
	// check returns nil, a *Waiting, or an error if it cannot tell.
	check func(context.Context) error
	// after names the gates that must be open before this one is asked.
	after []string
	// whileShut and whileOpen are the pauses between checks.
	whileShut, whileOpen time.Duration
	// explain, if set, gathers evidence once waiting has been given up.
	explain func(context.Context) string
}

// Waiting is a gate's answer when the cluster is not ready.
type Waiting struct {
	For, Because string
	// Hopeless is set if waiting cannot help.
	Hopeless bool
}

func (w *Waiting) Error() string { return "waiting for " + w.For + " because " + w.Because }

func waiting(what, format string, args ...any) *Waiting {
	return &Waiting{For: what, Because: fmt.Sprintf(format, args...)}
}

// errNotAllowed marks a gate that the credentials cannot check. It only warns.
var errNotAllowed = errors.New("not allowed to check")

// A problem is one reason to wait. worker, if set, is the worker that it lies with.
type problem struct {
	worker, text string
}

// shown bounds the problems in one answer, for clusters of thousands of nodes.
const shown = 5

func waitingOn(what string, problems []problem) error {
	if len(problems) == 0 {
		return nil
	}
	var texts []string
	for _, p := range problems[:min(shown, len(problems))] {
		texts = append(texts, p.text)
	}
	if more := len(problems) - shown; more > 0 {
		texts = append(texts, fmt.Sprintf("and %d more", more))
	}
	return &Waiting{For: what, Because: strings.Join(texts, "; ")}
}

// sorted puts problems in a steady order, so that an answer changes only when the cluster does.
func sorted(problems []problem) []problem {
	slices.SortFunc(problems, func(a, b problem) int { return strings.Compare(a.text, b.text) })
	return problems
}

func sameText(a, b problem) bool { return a.text == b.text }

// shortage is one problem for each missing machine, so that each takes one excuse.
func shortage(group string, worker bool, missing int, text string) []problem {
	if !worker {
		return []problem{{text: text}}
	}
	problems := make([]problem, max(missing, 1))
	for i := range problems {
		problems[i] = problem{fmt.Sprintf("%s/missing-%d", group, i), text}
	}
	return problems
}

func cannotAsk(doing string, err error) error {
	if awsx.IsDenied(err) {
		return fmt.Errorf("%w: %s: %s", errNotAllowed, doing, awsx.Code(err))
	}
	return fmt.Errorf("%s: %w", doing, err)
}
