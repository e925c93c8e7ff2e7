package isolate

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"

	"golang.org/x/sys/unix"
)

func prepareMounts() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making mounts private: %w", err)
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mounting /proc: %w", err)
	}
	return nil
}

func prepareNetwork() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("opening a socket: %w", err)
	}
	defer unix.Close(socket)
	up, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	up.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	if err := unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, up); err != nil {
		return fmt.Errorf("bringing loopback up: %w", err)
	}
	// On loopback, one address makes its whole network local. Both networks are class
	// C, so the netmask that the kernel infers is correct.
	for i, network := range []string{PrivateNet, PublicNet} {
		alias, err := unix.NewIfreq(fmt.Sprintf("lo:%d", i))
		if err == nil {
			err = alias.SetInet4Addr(netip.MustParsePrefix(network).Addr().Next().AsSlice())
		}
		if err == nil {
			err = unix.IoctlIfreq(socket, unix.SIOCSIFADDR, alias)
		}
		if err != nil {
			return fmt.Errorf("adding %s to loopback: %w", network, err)
		}
	}
	return nil
}

// Cover bind-mounts source over target, if target exists.
func Cover(target, source string) error {
	if !Inside() {
		return errors.New("refusing to mount outside the sandbox's namespaces")
	}
	if err := unix.Mount(source, target, "", unix.MS_BIND, ""); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("mounting over %s: %w", target, err)
	}
	return nil
}

// Scratch mounts an empty tmpfs on dir, with options such as "size=1m" or "ro".
func Scratch(dir, options string) error {
	if !Inside() {
		return errors.New("refusing to mount outside the sandbox's namespaces")
	}
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, options); err != nil {
		return fmt.Errorf("mounting over %s: %w", dir, err)
	}
	return nil
}
