// Package buildinfo tells which build of the project is running.
package buildinfo

import "runtime/debug"

const module = "github.com/kubetest2kops/kubetest2-kops"

// Version is what Go recorded: a tag, or else the commit, with "+dirty" if files
// had changed. It is "devel" for a build from sources that have no history.
func Version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "devel"
	}
	return versionIn(info)
}

// versionIn also finds the project where it is a library of another program.
func versionIn(info *debug.BuildInfo) string {
	for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if m.Path != module {
			continue
		}
		if m.Replace != nil {
			m = m.Replace
		}
		if m.Version != "" && m.Version != "(devel)" {
			return m.Version
		}
	}
	return "devel"
}
