package proc

import "syscall"

// attributes also ends the child when this process is killed: a kops left
// behind would go on creating resources under the next run's clean-up.
func attributes(ownGroup bool) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: ownGroup, Pdeathsig: syscall.SIGKILL}
}
