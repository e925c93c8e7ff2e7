package shell

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
)

// This file tells the variables that `kops-e2e env` has put in a shell from the user's own. The deployer reads several of
// them as settings. In a shell that points at one cluster, a new cluster would otherwise get that cluster's bucket, SSH
// key and kubeconfig, which its Down deletes.

// MarksVariable lists the exported variables, each with a digest of its value. One that the user has since changed is theirs.
const MarksVariable = "KOPS_E2E_EXPORTED"

func mark(name, value string) string {
	return fmt.Sprintf("%s:%.4x", name, sha256.Sum256([]byte(value)))
}

// Exported returns the names of the variables in env that still hold what kops-e2e exported.
func Exported(env environ.Env) (names []string) {
	for entry := range strings.SplitSeq(env.Get(MarksVariable), ",") {
		name, _, _ := strings.Cut(entry, ":")
		if value, _ := env.Lookup(name); entry == mark(name, value) {
			names = append(names, name)
		}
	}
	return names
}

// Marks returns the value of Variable for a shell with env that is about to get variables. It leaves out a variable
// that the user had already set to the same value.
func Marks(env environ.Env, variables map[string]string) string {
	marks, exported := map[string]string{}, Exported(env)
	for _, name := range exported {
		value, _ := env.Lookup(name)
		marks[name] = mark(name, value)
	}
	for name, value := range variables {
		if old, _ := env.Lookup(name); value == "" {
			delete(marks, name)
		} else if old != value || slices.Contains(exported, name) {
			marks[name] = mark(name, value)
		}
	}
	return strings.Join(slices.Sorted(maps.Values(marks)), ",")
}

// ClusterOf returns the cluster that kops-e2e has pointed the shell's kubectl at, or "". Its kubeconfig is in the
// cluster's own directory.
func ClusterOf(env environ.Env) string {
	if !slices.Contains(Exported(env), "KUBECONFIG") {
		return ""
	}
	return filepath.Base(filepath.Dir(env.Get("KUBECONFIG")))
}
