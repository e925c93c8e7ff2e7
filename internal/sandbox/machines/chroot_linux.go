package machines

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

// runInRoot runs a static program with root as its whole file system. Once it has tried to, its error is a *proc.Error.
func runInRoot(ctx context.Context, root string, command proc.Command) error {
	result := make(chan error)
	go func() {
		// A child gets the mounts and the root of the thread that starts it. This thread stays locked, and so ends with the goroutine.
		runtime.LockOSThread()
		inside, err := enterRoot(root, command.Path)
		if err == nil {
			command.Path = inside
			command.Stdin = strings.NewReader("") // There is no /dev/null.
			err = command.Run(ctx)
		}
		result <- err
	}()
	return <-result
}

// enterRoot confines the calling thread to root, and returns the path of program there.
func enterRoot(root, program string) (string, error) {
	inside := "/" + filepath.Base(program)
	if err := safefile.Write(root+inside, nil, 0o755); err != nil {
		return "", err
	}
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return "", fmt.Errorf("making a mount namespace: %w", err)
	}
	if err := unix.Mount(program, root+inside, "", unix.MS_BIND, ""); err != nil {
		return "", fmt.Errorf("mounting %s: %w", program, err)
	}
	if err := unix.Chroot(root); err != nil {
		return "", fmt.Errorf("changing the root: %w", err)
	}
	return inside, unix.Chdir("/")
}
