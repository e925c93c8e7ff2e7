package ready

import (
	"slices"
	"sync"
)

// unreadyBudget lets a number of workers be unready. The gates share the number: one
// worker's problems count once, however many gates see them.
type unreadyBudget struct {
	limit int

	mu     sync.Mutex
	byGate map[string][]string
}

// apply notes a gate's problems, and returns those that are not tolerated.
func (e *unreadyBudget) apply(gate string, problems []problem) []problem {
	if e.limit == 0 {
		return problems
	}
	var workers []string
	for _, p := range problems {
		if p.worker != "" {
			workers = append(workers, p.worker)
		}
	}
	e.mu.Lock()
	if e.byGate == nil {
		e.byGate = map[string][]string{}
	}
	e.byGate[gate] = workers
	e.mu.Unlock()
	tolerated := e.tolerated()
	if gate == Kops {
		// kops is not run again while other gates are failing, so its result must not keep using up the budget.
		e.mu.Lock()
		delete(e.byGate, gate)
		e.mu.Unlock()
	}
	return slices.DeleteFunc(problems, func(p problem) bool { return tolerated[p.worker] })
}

// tolerated returns the unready workers, or nil if there are more than the limit.
func (e *unreadyBudget) tolerated() map[string]bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	troubled := map[string]bool{}
	for _, workers := range e.byGate {
		for _, worker := range workers {
			troubled[worker] = true
		}
	}
	if len(troubled) > e.limit {
		return nil
	}
	return troubled
}
