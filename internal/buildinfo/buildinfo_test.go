package buildinfo

import (
	"runtime/debug"
	"testing"
)

func TestVersionIsThisProjects(t *testing.T) {
	host := debug.Module{Path: "example.com/host", Version: "v9.0.0"}
	for _, c := range []struct {
		want string
		info debug.BuildInfo
	}{
		{"v1.2.0+dirty", debug.BuildInfo{Main: debug.Module{Path: module, Version: "v1.2.0+dirty"}}},
		{"devel", debug.BuildInfo{Main: debug.Module{Path: module, Version: "(devel)"}}},
		{"v1.1.0", debug.BuildInfo{Main: host, Deps: []*debug.Module{{Path: module, Version: "v1.1.0"}}}},
		{"devel", debug.BuildInfo{Main: host, Deps: []*debug.Module{{Path: module, Version: "v1.1.0", Replace: &debug.Module{Path: "../fork"}}}}},
	} {
		if got := versionIn(&c.info); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
