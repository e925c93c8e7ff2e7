package proc

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// watchdogScript waits for the end of its input, which comes even if this process is killed. It then ends each process
// that has the variable $1, which on Linux finds those that have left the process group, and last the group with itself.
const watchdogScript = `
trap '' HUP INT QUIT TERM
read -r line
marked() { grep -lsF "$1" /proc/[0-9]*/environ | cut -d/ -f3; }
pids=$(marked "$1")
[ -z "$pids" ] || kill -s TERM $pids
for pause in 0.05 0.15 0.3 0.5 1; do
  [ -z "$pids" ] || { sleep $pause; pids=$(marked "$1"); }
done
for round in 1 2 3 4 5; do
  [ -z "$pids" ] || { kill -s KILL $pids; pids=$(marked "$1"); }
done
kill -s KILL 0
`

// watchdogWait limits the wait for a watchdog, since reading a hung process' environment can block.
const watchdogWait = 5 * time.Second

// Children are the processes that commands have started, at any depth. They run until End, or until this process
// ends, even by SIGKILL. The zero value is ready for use.
type Children struct {
	mu        sync.Mutex
	watchdogs []watchdog
}

// A watchdog is a shell that leads the process group of one command. So the group's ID cannot pass to a stranger.
type watchdog struct {
	shell *exec.Cmd
	// variable marks the command's descendants.
	variable string
	stop     func() error
}

func (c *Children) watch() (watchdog, error) {
	variable := "KUBETEST2_KOPS_CHILD_" + rand.Text() + "=1"
	shell := exec.CommandContext(context.Background(), "/bin/sh", "-c", watchdogScript, "watchdog", variable)
	shell.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := shell.StdinPipe()
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		return watchdog{}, fmt.Errorf("starting the watchdog of a command's children: %w", err)
	}
	w := watchdog{shell, variable, input.Close}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watchdogs = append(c.watchdogs, w)
	return w, nil
}

// Signal sends a signal to the process group of each command.
func (c *Children) Signal(signal syscall.Signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range c.watchdogs {
		_ = syscall.Kill(-w.shell.Process.Pid, signal) // The watchdog keeps the group alive, and ignores the signal.
	}
}

// End sends SIGTERM to the processes that are still running, and SIGKILL two seconds later.
func (c *Children) End() {
	c.mu.Lock()
	defer c.mu.Unlock()
	var ending sync.WaitGroup
	for _, w := range c.watchdogs {
		ending.Go(func() {
			_ = w.stop()
			limit := time.AfterFunc(watchdogWait, func() { _ = syscall.Kill(-w.shell.Process.Pid, syscall.SIGKILL) })
			defer limit.Stop()
			_ = w.shell.Wait() // It ends by its own SIGKILL.
		})
	}
	ending.Wait()
	c.watchdogs = nil
}

// RunContained is Run that also ends the command's children.
func (c Command) RunContained(ctx context.Context) error {
	c.Children = &Children{}
	defer c.Children.End()
	return c.Run(ctx)
}
