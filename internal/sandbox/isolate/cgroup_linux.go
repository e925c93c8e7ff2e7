package isolate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const cgroupMounts = "/sys/fs/cgroup"

// The controllers that a kubelet and runc need, in each version of cgroups.
var (
	neededV1 = []string{"cpu", "cpuacct", "cpuset", "devices", "freezer", "memory", "pids", "name=systemd"}
	neededV2 = []string{"cpu", "cpuset", "memory", "pids"}
)

const cgroupAdvice = `a cgroup that you may write to, with the controllers %s. With systemd and cgroups v2:
    as root, start kops-sandbox through: systemd-run --scope -p Delegate=yes
    as a user, add --user to that. First put "Delegate=cpu cpuset memory pids" under [Service] in
    /etc/systemd/system/user@.service.d/delegate.conf, run sudo systemctl daemon-reload, and log in again`

// A hierarchy is one tree of cgroups, with the cgroup beneath which the sandbox makes its own.
type hierarchy struct {
	// controllers is their list with commas, as mount takes it. It is empty for cgroups v2.
	controllers string
	parent      string
}

// findHierarchies changes nothing. Its error says what the host lacks.
func findHierarchies() ([]hierarchy, error) {
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, fmt.Errorf("cgroups: %w", err)
	}
	return hierarchiesIn(cgroupMounts, string(own))
}

// inotifyInstances are enough for a few nodes. With cgroups v2, containerd takes one for each container.
const inotifyInstances = 512

func lacksInotify() error {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_instances") // Then the limit counts as 0.
	limit, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if hasOnlyV2(cgroupMounts) && limit < inotifyInstances {
		return fmt.Errorf("more inotify instances: sudo sysctl fs.inotify.max_user_instances=%d", inotifyInstances)
	}
	return nil
}

// hierarchiesIn takes the directory in which the hierarchies are mounted, and the text of /proc/self/cgroup.
func hierarchiesIn(mounts, own string) ([]hierarchy, error) {
	isV2 := hasOnlyV2(mounts)
	var found []hierarchy
	var have []string
	for line := range strings.Lines(own) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || isV2 != (fields[1] == "") {
			continue
		}
		controllers := fields[1]
		mount := filepath.Join(mounts, strings.TrimPrefix(controllers, "name="))
		parent := nearestParent(mount, fields[2], isV2)
		if parent != "" {
			found = append(found, hierarchy{controllers, parent})
			have = append(have, strings.Split(controllers, ",")...)
		}
	}
	switch {
	case isV2 && len(found) == 0:
		return nil, fmt.Errorf(cgroupAdvice, strings.Join(neededV2, ", "))
	case !isV2 && !containsAll(have, neededV1):
		return nil, fmt.Errorf(cgroupAdvice, strings.Join(neededV1, ", "))
	}
	return found, nil
}

func hasOnlyV2(mounts string) bool {
	_, err := os.Stat(filepath.Join(mounts, "cgroup.controllers"))
	return err == nil
}

// nearestParent returns the nearest cgroup, from own upwards, that can take a child as it is, or "". In cgroups v2
// one that holds processes cannot pass controllers on, so the child is usually a sibling of own.
func nearestParent(mount, own string, isV2 bool) string {
	for dir := filepath.Join(mount, own); strings.HasPrefix(dir, mount); dir = filepath.Dir(dir) {
		passedOn, _ := os.ReadFile(filepath.Join(dir, "cgroup.subtree_control")) // Without it, none are.
		hasControllers := !isV2 || containsAll(strings.Fields(string(passedOn)), neededV2)
		if hasControllers && unix.Access(filepath.Join(dir, "cgroup.procs"), unix.W_OK) == nil {
			return dir
		}
	}
	return ""
}

func containsAll(all, some []string) bool {
	return !slices.ContainsFunc(some, func(name string) bool { return !slices.Contains(all, name) })
}

// own is the sandbox's cgroup. It holds no process, only a child for each guest.
func (h hierarchy) own() string { return filepath.Join(h.parent, os.Getenv(cgroupVariable)) }

// create makes a cgroup whose parent exists.
func (h hierarchy) create(dir string) error {
	// The guests' root must be able to enter it, whatever the umask.
	if err := errors.Join(os.Mkdir(dir, 0o755), os.Chmod(dir, 0o755)); err != nil {
		return fmt.Errorf("making a cgroup: %w", err)
	}
	if !slices.Contains(strings.Split(h.controllers, ","), "cpuset") {
		return nil
	}
	// In cgroups v1 a new cpuset has no processor and no memory.
	for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
		value, err := os.ReadFile(filepath.Join(filepath.Dir(dir), name))
		if err != nil {
			return fmt.Errorf("reading a cpuset: %w", err)
		}
		if err := writeControl(dir, name, string(value)); err != nil {
			return err
		}
	}
	return nil
}

func (h hierarchy) createOwn() error {
	err := h.create(h.own())
	if err != nil || h.controllers != "" {
		return err
	}
	return writeControl(h.own(), "cgroup.subtree_control", "+"+strings.Join(neededV2, " +"))
}

// delegate moves a process into a new child of the sandbox's cgroup, and gives that to the guests' root.
func (h hierarchy) delegate(ctx context.Context, name string, pid int) error {
	dir := filepath.Join(h.own(), name)
	if err := h.create(dir); err != nil {
		return err
	}
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chown(path, guestRoot, guestRoot))
	})
	if err != nil {
		return fmt.Errorf("delegating a cgroup: %w", err)
	}
	if h.controllers == "" {
		return writeControl(dir, "cgroup.procs", fmt.Sprint(pid))
	}
	// In cgroups v1, only a process's own user and the host's root may move it. A cpuset also asks for CAP_SYS_NICE.
	move := exec.CommandContext(ctx, "/bin/sh", "-c", `echo "$0" >"$1"`, fmt.Sprint(pid), filepath.Join(dir, "cgroup.procs"))
	move.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: guestRoot, Gid: guestRoot}, AmbientCaps: []uintptr{unix.CAP_SYS_NICE}}
	if out, err := move.CombinedOutput(); err != nil {
		return fmt.Errorf("moving a process into %s: %w: %s", dir, err, out)
	}
	return nil
}

func writeControl(dir, name, value string) error {
	if err := os.WriteFile(filepath.Join(dir, name), []byte(value), 0o644); err != nil {
		return fmt.Errorf("setting up a cgroup: %w", err)
	}
	return nil
}

// removeCgroup removes a cgroup and those beneath it, none of which may hold a process.
func removeCgroup(dir string) error {
	entries, _ := os.ReadDir(dir) // Rmdir reports the reason too.
	var errs []error
	for _, entry := range entries {
		if entry.IsDir() {
			errs = append(errs, removeCgroup(filepath.Join(dir, entry.Name())))
		}
	}
	if err := unix.Rmdir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		errs = append(errs, fmt.Errorf("removing the cgroup %s: %w", dir, err))
	}
	return errors.Join(errs...)
}
