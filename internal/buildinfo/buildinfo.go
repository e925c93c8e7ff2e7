// Package buildinfo tells which build of the project is running.
package buildinfo

import "runtime/debug"

// version is set by the Makefile through the linker.
var version string

// Version is the Makefile's stamp, else the module version that Go recorded, else "devel".
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
