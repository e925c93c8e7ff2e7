package isolate

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"
)

// Every address in these networks is local inside the namespace, and no other is reachable.
var localNetworks = []netip.Prefix{
	// The sandbox's own servers, and load balancers (RFC 5737).
	netip.MustParsePrefix("192.0.2.0/24"),
	// The machines' public addresses (RFC 2544). The ranges for documentation are too small.
	netip.MustParsePrefix("198.18.0.0/15"),
	// The machines' private addresses (RFC 1918).
	netip.MustParsePrefix("10.0.0.0/8"),
	netip.MustParsePrefix("172.16.0.0/12"),
	netip.MustParsePrefix("192.168.0.0/16"),
}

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
	for i, network := range localNetworks {
		if err := addNetwork(socket, fmt.Sprintf("lo:%d", i), network); err != nil {
			return fmt.Errorf("adding %s to loopback: %w", network, err)
		}
	}
	return nil
}

// AddLocalNetwork makes one more network local, so that a listener sees each connection that is meant for it.
func AddLocalNetwork(network netip.Prefix) error {
	if !Inside() {
		return errors.New("refusing to change the network outside the sandbox's namespaces")
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("opening a socket: %w", err)
	}
	defer unix.Close(socket)
	return addNetwork(socket, "lo:more", network)
}

// addNetwork gives an alias of loopback the network's first address, which makes the whole network local.
func addNetwork(socket int, alias string, network netip.Prefix) error {
	set := func(request uint, value []byte) error {
		device, err := unix.NewIfreq(alias)
		if err != nil {
			return err
		}
		if err := device.SetInet4Addr(value); err != nil {
			return err
		}
		return unix.IoctlIfreq(socket, request, device)
	}
	if err := set(unix.SIOCSIFADDR, network.Addr().Next().AsSlice()); err != nil {
		return err
	}
	return set(unix.SIOCSIFNETMASK, net.CIDRMask(network.Bits(), 32))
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
