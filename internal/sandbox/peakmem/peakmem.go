// Package peakmem tells benchmarks the most memory that a process has held.
package peakmem

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
)

var highWater = regexp.MustCompile(`VmHWM:\s+(\d+)`)

// MB counts the process alone, where getrusage would count its parent or its children
// too. It returns false once the process has ended, and on systems other than Linux.
func MB(pid int) (float64, bool) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	m := highWater.FindSubmatch(status)
	if m == nil {
		return 0, false
	}
	kB, err := strconv.ParseFloat(string(m[1]), 64)
	return kB / 1024, err == nil
}
