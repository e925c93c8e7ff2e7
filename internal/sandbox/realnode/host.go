package realnode

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/isolate"
)

// hostFiles are what nodes and images take from the host, with the Debian package that has each.
var hostFiles = []struct{ name, pkg string }{
	{"systemd", "systemd"}, {"systemd-journald", "systemd"},
	{"sshd", "openssh-server"}, {"ssh-keygen", "openssh-client"}, {"sudo", "sudo"}, {"sudoers.so", "sudo"},
	{"containerd", "containerd"}, {"runc", "runc"}, {"ptp", "containernetworking-plugins"},
	{"ip", "iproute2"}, {"iptables", "iptables"}, {"unshare", "util-linux"}, {"nsenter", "util-linux"}, {"mount", "mount"},
	{"busybox", "busybox-static"}, {"bash", "bash"}, {"curl", "curl"}, {"nc.openbsd", "netcat-openbsd"},
	{"dig", "bind9-dnsutils"}, {"getent", "libc-bin"}, {"ldd", "libc-bin"},
}

// hostDirs are where distributions put those. A node sees only /usr of the host, and has its own /usr/local.
var hostDirs = []string{"/usr/lib/systemd", "/usr/sbin", "/usr/bin", "/usr/libexec/sudo", "/usr/lib/sudo", "/usr/lib/cni", "/usr/libexec/cni"}

// onHost returns the path of one of hostFiles, or "".
func onHost(name string) string {
	for _, dir := range hostDirs {
		path := filepath.Join(dir, name)
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// CheckHost returns one error with all that the host lacks for real nodes.
func CheckHost() error {
	return lacks(errors.Join(lacksPackages(onHost), isolate.LacksForGuests()))
}

func lacksPackages(find func(string) string) error {
	var names, packages []string
	for _, file := range hostFiles {
		if find(file.name) == "" {
			names = append(names, file.name)
			packages = append(packages, file.pkg)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return fmt.Errorf("%s under /usr. On Debian and Ubuntu: sudo apt-get install %s",
		strings.Join(names, ", "), strings.Join(slices.Compact(packages), " "))
}

func lacks(err error) error {
	if err == nil {
		return nil
	}
	return errors.New("--real-nodes needs:\n  " + strings.ReplaceAll(err.Error(), "\n", "\n  "))
}
