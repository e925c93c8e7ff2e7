package isolate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
)

const (
	// Guests have the sandbox's IDs from guestRoot on, so their root is never the user who started the sandbox.
	guestRoot, guestIDs = 1, 65536
	// rootsRange is for root if /etc/subuid gives it none. systemd reserves the IDs up to its end for containers.
	rootsRange = 0x6fff0000
)

// An idKind is users or groups.
type idKind struct {
	ranges, mapFile, mapper string
	own                     int
}

func idKinds() []idKind {
	return []idKind{{"/etc/subuid", "uid_map", "newuidmap", os.Getuid()}, {"/etc/subgid", "gid_map", "newgidmap", os.Getgid()}}
}

// firstID returns the start of this user's subordinate IDs. Its error says what the host lacks.
func (k idKind) firstID() (int, error) {
	names := []string{strconv.Itoa(os.Getuid())}
	if me, err := user.Current(); err == nil {
		names = append(names, me.Username)
	}
	text, _ := os.ReadFile(k.ranges) // A host without the file gives no range.
	first := rangeIn(string(text), names)
	switch {
	case first > 0:
		return first, nil
	case os.Getuid() == 0:
		return rootsRange, nil
	}
	return 0, fmt.Errorf("%d IDs for you in %s: sudo usermod --add-subuids 100000-165535 --add-subgids 100000-165535 $USER, with a range that is free", guestIDs, k.ranges)
}

// rangeIn returns the start of the first range of subuid(5) that is large enough and belongs to one of names, or 0.
func rangeIn(text string, names []string) int {
	for line := range strings.Lines(text) {
		name, numbers, _ := strings.Cut(strings.TrimSpace(line), ":")
		var first, count int
		_, err := fmt.Sscanf(numbers, "%d:%d", &first, &count)
		if err == nil && first > 0 && count >= guestIDs && slices.Contains(names, name) {
			return first
		}
	}
	return 0
}

func (k idKind) check() error {
	_, err := k.firstID()
	if _, missing := exec.LookPath(k.mapper); missing != nil && os.Getuid() != 0 {
		err = errors.Join(err, fmt.Errorf("%s, from the package uidmap", k.mapper))
	}
	return err
}

// mapFor makes this user the root of a process's user namespace, and adds the guests' IDs.
func (k idKind) mapFor(ctx context.Context, pid int) error {
	first, err := k.firstID()
	if err != nil {
		return err
	}
	ranges := fmt.Sprintf("0 %d 1\n%d %d %d\n", k.own, guestRoot, first, guestIDs)
	if os.Getuid() == 0 {
		return os.WriteFile(fmt.Sprintf("/proc/%d/%s", pid, k.mapFile), []byte(ranges), 0o644)
	}
	args := append([]string{strconv.Itoa(pid)}, strings.Fields(ranges)...)
	if out, err := exec.CommandContext(ctx, k.mapper, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", k.mapper, err, strings.TrimSpace(string(out)))
	}
	return nil
}
