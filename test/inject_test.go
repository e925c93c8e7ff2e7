package test

import (
	"path/filepath"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

// inject adds fault rules, in the syntax of kops-sandbox --fault. Calling clear removes them.
func (w *world) inject(specs ...string) (clear func()) { //nolint:revive // It names what the function does.
	w.Helper()
	var injections []*fault.Injection
	for _, spec := range specs {
		injections = append(injections, w.injectOne(spec))
	}
	return func() {
		for _, in := range injections {
			in.Remove()
		}
	}
}

// injectOne adds one fault rule. The path in while=FILE is relative to the commands' working directory.
func (w *world) injectOne(spec string) *fault.Injection {
	w.Helper()
	rule := must(fault.ParseRule(spec))(w)
	if rule.While != "" && !filepath.IsAbs(rule.While) {
		rule.While = filepath.Join(w.work, rule.While)
	}
	return w.Faults.Inject(rule)
}
