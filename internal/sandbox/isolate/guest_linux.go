package isolate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Run runs the guest until it or ctx ends, and leaves nothing of it.
func (g Guest) Run(ctx context.Context) (err error) {
	if !Inside() || os.Getenv(cgroupVariable) == "" {
		return errors.New("this sandbox was not started for guests")
	}
	hierarchies, err := findHierarchies()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := g.command(ctx, hierarchies)
	release, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := g.start(cmd); err != nil {
		return fmt.Errorf("starting %s: %w", g.Name, err)
	}
	for _, h := range hierarchies {
		err = errors.Join(err, h.delegate(ctx, g.Name, cmd.Process.Pid))
	}
	if err == nil {
		err = g.Connect(cmd.Process.Pid)
	}
	if err == nil {
		_, err = io.WriteString(release, "\n")
	}
	if err != nil {
		cancel()
	}
	err = errors.Join(err, cmd.Wait())
	for _, h := range hierarchies {
		err = errors.Join(err, removeCgroup(filepath.Join(h.own(), g.Name)))
	}
	return err
}

// command waits for a line, because the cgroup namespace must begin at the cgroups that the process is yet to get.
func (g Guest) command(ctx context.Context, hierarchies []hierarchy) *exec.Cmd {
	args := []string{"-c", `read -r _ && exec unshare --cgroup sh -e "$@"`, "sh", g.Boot}
	for _, h := range hierarchies {
		if h.controllers != "" {
			args = append(args, h.controllers)
		}
	}
	ids := []syscall.SysProcIDMap{{HostID: guestRoot, Size: guestIDs}}
	cmd := exec.CommandContext(ctx, "/bin/sh", args...)
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin"}
	cmd.Stdout, cmd.Stderr = g.Output, g.Output
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
		UidMappings: ids, GidMappings: ids, GidMappingsEnableSetgroups: true,
		Credential: &syscall.Credential{},
		Setsid:     true, // A terminal's Ctrl-C must not reach it.
	}
	return cmd
}

// start uses a thread that has entered the guest's root. The thread stays locked, so Go discards it afterwards.
func (g Guest) start(cmd *exec.Cmd) error {
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// /proc/self shows the main thread, so that must keep its mounts. While it is locked, another is chosen.
			started <- g.start(cmd)
			runtime.UnlockOSThread()
			return
		}
		err := g.enterRoot()
		if err == nil {
			err = cmd.Start()
		}
		started <- err
	}()
	return <-started
}

func (g Guest) enterRoot() error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("making a mount namespace: %w", err)
	}
	syscall.Umask(0o022) // Since Unshare, this affects only the thread.
	if err := unix.Mount("tmpfs", g.Root, "tmpfs", 0, fmt.Sprintf("mode=755,uid=%d,gid=%[1]d", guestRoot)); err != nil {
		return fmt.Errorf("mounting the root: %w", err)
	}
	if err := g.fillRoot(); err != nil {
		return err
	}
	if err := unix.Chdir(g.Root); err != nil {
		return err
	}
	// pivot_root(2) describes this way to do without a directory for the old root.
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("changing the root: %w", err)
	}
	return errors.Join(unix.Unmount(".", unix.MNT_DETACH), unix.Chdir("/"))
}

func (g Guest) fillRoot() error {
	binds := maps.Clone(g.Binds)
	binds["/usr"] = "/usr"
	for _, device := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		binds["/dev/"+device] = "/dev/" + device
	}
	var errs []error
	for _, target := range slices.Sorted(maps.Keys(binds)) {
		errs = append(errs, g.bind(binds[target], target))
	}
	for _, dir := range []string{"bin", "sbin", "lib", "lib64"} {
		target, err := os.Readlink("/" + dir)
		if err == nil {
			errs = append(errs, os.Symlink(target, filepath.Join(g.Root, dir)))
		}
	}
	// The kernel lets a guest mount these only where it can already see them whole.
	for dir, kind := range map[string]string{"/proc": "proc", "/sys": "sysfs"} {
		errs = append(errs, g.mkdir(dir), unix.Mount(kind, g.Root+dir, kind, unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""))
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("filling the root: %w", err)
	}
	return nil
}

func (g Guest) bind(source, target string) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if info.IsDir() {
		err = g.mkdir(target)
	} else {
		err = errors.Join(g.mkdir(filepath.Dir(target)), os.WriteFile(g.Root+target, nil, 0o644))
	}
	if err != nil {
		return err
	}
	if err := unix.Mount(source, g.Root+target, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return fmt.Errorf("mounting %s: %w", source, err)
	}
	return nil
}

// mkdir makes a directory and its parents, and gives them to the guest's root.
func (g Guest) mkdir(dir string) error {
	err := os.MkdirAll(g.Root+dir, 0o755)
	for ; err == nil && dir != "/"; dir = filepath.Dir(dir) {
		err = os.Chown(g.Root+dir, guestRoot, guestRoot)
	}
	return err
}
