package isolate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
)

const stageCheck = "check"

// advice covers the common reasons why namespaces are refused.
const advice = `The sandbox needs unprivileged user namespaces. To allow them:
  Ubuntu 23.10 and later:  sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
  older Debian:            sudo sysctl kernel.unprivileged_userns_clone=1
  other systems:           sudo sysctl user.max_user_namespaces=15000
  in a container:          start it with --privileged`

// Inside reports whether this process is the one that does the work in the namespaces. It checks
// more than StageVariable, because callers then mount over system files.
func Inside() bool {
	uids, err := os.ReadFile("/proc/self/uid_map")
	fields := strings.Fields(string(uids))
	mapsOneRoot := err == nil && len(fields) >= 3 && fields[2] == "1"
	return os.Getenv(StageVariable) == stageInside && os.Getppid() == 1 && mapsOneRoot
}

func command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/proc/self/exe", args...)
	cmd.Args[0] = os.Args[0]
	cmd.Env = append(os.Environ(), StageVariable+"="+stageInit, cgroupVariable+"=")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	return cmd
}

// Check tests that the namespaces can be created. Its error tells the user how to allow them.
func Check(ctx context.Context) error {
	cmd := command(ctx)
	cmd.Args[0] = stageCheck
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot make namespaces: %w %s\n%s", err, strings.TrimSpace(string(out)), advice)
	}
	return nil
}

// Rerun runs this program with args in new namespaces and returns its exit code.
func Rerun(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	// The parent-death signal is tied to this thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd := command(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	return runInit(cmd, func() error { return nil })
}

// runInit calls prepare once the init has started.
func runInit(cmd *exec.Cmd, prepare func() error) (int, error) {
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("cannot make namespaces: %w\n%s", err, advice)
	}
	if err := prepare(); err != nil {
		_ = cmd.Process.Kill() // It may have ended.
		_ = cmd.Wait()
		return 0, err
	}
	defer Forward(cmd.Process)()
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return 0, fmt.Errorf("waiting for the sandbox: %w", err)
	}
	status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
	return ExitCode(status), nil
}

// Init prepares the namespaces, runs this program once more, and returns its exit code.
func Init() (int, error) {
	if os.Getenv(StageVariable) == stageUnmapped {
		return 0, awaitIDs()
	}
	if err := errors.Join(prepareMounts(), prepareNetwork()); err != nil || os.Args[0] == stageCheck {
		return 0, err
	}
	if os.Getenv(cgroupVariable) != "" {
		return hostGuests(runChild)
	}
	return runChild()
}

func runChild() (int, error) {
	env := environ.Env(os.Environ()).With(StageVariable + "=" + stageInside)
	child, err := os.StartProcess("/proc/self/exe", os.Args, &os.ProcAttr{Env: env, Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
	if err != nil {
		return 0, fmt.Errorf("starting in the namespaces: %w", err)
	}
	Forward(child)
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if pid == child.Pid {
			return ExitCode(status), nil
		}
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return 0, fmt.Errorf("reaping: %w", err)
		}
	}
}
