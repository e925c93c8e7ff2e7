package isolate

import "os"

// A Guest is a tree of processes with a root directory, IDs, a network, a host name and cgroups of its own.
// Its root user has no power over the sandbox or the host.
type Guest struct {
	// Name is unique in the sandbox.
	Name string
	// Root is an empty directory. The guest gets a tmpfs on it that has the host's /usr, and the harmless devices.
	Root string
	// Binds has files and directories to add, by their path in the guest.
	Binds map[string]string
	// Boot is a shell script in the guest that becomes its first process. It must mount /proc, /sys and the cgroups.
	// Its arguments are the controllers of each hierarchy of cgroups v1, and none for cgroups v2.
	Boot string
	// Connect is called with that process's ID before Boot starts.
	Connect func(pid int) error
	Output  *os.File
}
