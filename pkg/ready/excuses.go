package ready

import (
	"slices"
	"sync"
)

// excuses lets a number of workers be unready. The gates share the number: one
// worker's problems count once, however many gates see them.
type excuses struct {
	limit int

	mu     sync.Mutex
	byGate map[string][]string
}

// apply notes a gate's problems, and returns those that are not excused.
func (e *excuses) apply(gate string, problems []problem) []problem {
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
	excused := e.excused()
	if gate == Kops {
		// kops is not asked again while others wait, so its answer must not linger.
		e.mu.Lock()
		delete(e.byGate, gate)
		e.mu.Unlock()
	}
	return slices.DeleteFunc(problems, func(p problem) bool { return excused[p.worker] })
}

// excused returns the troubled workers, or none if there are too many.
func (e *excuses) excused() map[string]bool {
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
