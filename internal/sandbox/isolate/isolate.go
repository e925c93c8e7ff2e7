// Package isolate runs the current program again in new user, network, mount
// and PID namespaces, where loopback is the only network device.
//
// Three processes take part. The outer one calls Rerun. The first one inside is the namespace's init: it prepares the network
// and reaps orphans, and when it exits the kernel kills the rest. Its child does the program's work.
package isolate

import (
	"os"
	"os/signal"
	"syscall"
)

// StageVariable tells the three processes apart. Do not pass it on to other programs.
const StageVariable = "KOPS_SANDBOX_STAGE"

// cgroupVariable has the name of the sandbox's cgroup. It is empty in a sandbox without guests.
const cgroupVariable = "KOPS_SANDBOX_CGROUP"

const (
	stageUnmapped = "unmapped"
	stageInit     = "init"
	stageInside   = "inside"
)

// IsInit reports whether this process must call Init and do nothing else.
func IsInit() bool {
	stage := os.Getenv(StageVariable)
	return os.Getpid() == 1 && (stage == stageInit || stage == stageUnmapped)
}

// Forward relays termination signals to p until stop is called.
func Forward(p *os.Process) (stop func()) {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	go func() {
		for s := range signals {
			_ = p.Signal(s) // It may have ended.
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
	}
}

// ExitCode is the status that a shell would report.
func ExitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
