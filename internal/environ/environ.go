// Package environ treats a process environment as a value.
package environ

import (
	"slices"
	"strings"
)

// Env is a list of NAME=VALUE entries. The last entry of a name wins, as in os/exec.
type Env []string

// Lookup returns the value of name and whether it is set.
func (e Env) Lookup(name string) (string, bool) {
	for _, entry := range slices.Backward(e) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

// Get returns the first value among names that is not empty, without surrounding space.
func (e Env) Get(names ...string) string {
	for _, name := range names {
		value, _ := e.Lookup(name)
		value = strings.TrimSpace(value)
		if value != "" {
			return value
		}
	}
	return ""
}

// With returns a copy in which entries replace those of the same names.
func (e Env) With(entries ...string) Env {
	all := slices.Concat(e, entries)
	last := make(map[string]int, len(all))
	for i, entry := range all {
		last[nameOf(entry)] = i
	}
	var merged Env
	for i, entry := range all {
		if last[nameOf(entry)] == i {
			merged = append(merged, entry)
		}
	}
	return merged
}

// Without returns a copy that lacks the variables for which drop is true.
func (e Env) Without(drop func(name string) bool) Env {
	return slices.DeleteFunc(slices.Clone(e), func(entry string) bool { return drop(nameOf(entry)) })
}

func nameOf(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}

// Complete returns entries with each bare NAME given the value that it has here, or an empty one.
func (e Env) Complete(entries []string) []string {
	complete := slices.Clone(entries)
	for i, entry := range entries {
		if !strings.Contains(entry, "=") {
			value, _ := e.Lookup(entry)
			complete[i] += "=" + value
		}
	}
	return complete
}

// InProw reports whether the environment is that of a Prow job.
func (e Env) InProw() bool { return e.Get("PROW_JOB_ID", "JOB_SPEC") != "" }
