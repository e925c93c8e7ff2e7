package fault

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// KillKops kills each `kops VERB` and reports whether there was one. /proc
// shows only the sandbox's own processes.
func KillKops(verb string) (killed bool) {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline") // The pattern is valid.
	for _, file := range files {
		line, _ := os.ReadFile(file) // The process may have ended.
		args := strings.Split(string(line), "\x00")
		if len(args) > 1 && filepath.Base(args[0]) == "kops" && args[1] == verb {
			pid, err := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			killed = err == nil && syscall.Kill(pid, syscall.SIGKILL) == nil || killed
		}
	}
	return killed
}
