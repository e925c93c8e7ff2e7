package isolate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
)

// This file has what the outer process and the init do differently in a sandbox that can host guests.

// lifeline is the init's end of a pipe. It gets a byte once the IDs are mapped, and ends with the outer process.
const lifeline = 3

// LacksForGuests returns what the host lacks for guests, one thing in each error.
func LacksForGuests() error {
	_, err := findHierarchies()
	for _, kind := range idKinds() {
		err = errors.Join(err, kind.check())
	}
	return errors.Join(err, lacksInotify())
}

// RerunWithGuests is Rerun for a sandbox that can run a Guest.
func RerunWithGuests(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	far, near, err := os.Pipe()
	if err != nil {
		return 0, fmt.Errorf("making a pipe: %w", err)
	}
	defer far.Close()
	defer near.Close()
	cmd := command(ctx, args...)
	cmd.Env = append(cmd.Env, StageVariable+"="+stageUnmapped, cgroupVariable+"=kops-sandbox-"+rand.Text()[:8])
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: cmd.SysProcAttr.Cloneflags}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	cmd.ExtraFiles = []*os.File{far}
	return runInit(cmd, func() error {
		for _, kind := range idKinds() {
			if err := kind.mapFor(ctx, cmd.Process.Pid); err != nil {
				return fmt.Errorf("mapping subordinate IDs: %w", err)
			}
		}
		_, err := near.WriteString("\n")
		return err
	})
}

// awaitIDs starts this program anew once its IDs are mapped, since only that gives it root's capabilities.
func awaitIDs() error {
	if n, _ := syscall.Read(lifeline, make([]byte, 1)); n != 1 {
		return errors.New("the sandbox got no IDs")
	}
	if err := os.Setenv(StageVariable, stageInit); err != nil {
		return err
	}
	return syscall.Exec("/proc/self/exe", os.Args, os.Environ())
}

// hostGuests calls run while the sandbox's cgroups exist. If the outer process is killed, it kills the others, so
// that it can still remove the cgroups.
func hostGuests(run func() (int, error)) (code int, err error) {
	hierarchies, err := findHierarchies()
	if err != nil {
		return 0, err
	}
	syscall.CloseOnExec(lifeline)
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(lifeline, "lifeline"))
		killAll()
	}()
	defer func() {
		killAll()
		reapAll()
		for _, h := range hierarchies {
			err = errors.Join(err, removeCgroup(h.own()))
		}
	}()
	for _, h := range hierarchies {
		if err := h.createOwn(); err != nil {
			return 0, err
		}
	}
	return run()
}

// killAll kills every other process of the PID namespace whose init this is.
func killAll() {
	if IsInit() {
		_ = syscall.Kill(-1, syscall.SIGKILL) // There may be none.
	}
}

func reapAll() {
	for {
		if _, err := syscall.Wait4(-1, nil, 0, nil); errors.Is(err, syscall.ECHILD) {
			return
		}
	}
}
