package dump

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

const (
	// copyBuffer is smaller than io.Copy's, because hundreds of commands run at once.
	copyBuffer   = 8 << 10
	sessionPause = 50 * time.Millisecond
)

// An sshShell runs each command in a session of one connection. Its owner closes the connection when time is up.
type sshShell struct{ client *ssh.Client }

func (s sshShell) run(ctx context.Context, command string, w io.Writer) error {
	session, err := s.open(ctx)
	if err != nil {
		return fmt.Errorf("opening a session: %w", err)
	}
	defer session.Close()
	// These fail only after Start.
	stdout, _ := session.StdoutPipe()
	stderr, _ := session.StderrPipe()
	if err := session.Start(command); err != nil {
		return err
	}
	// Standard error comes last, so that it splits no line. The library holds up to 2 MiB of it meanwhile.
	buffer := make([]byte, copyBuffer)
	for _, stream := range []io.Reader{stdout, stderr} {
		if _, err := io.CopyBuffer(w, stream, buffer); err != nil {
			return err
		}
	}
	err = session.Wait()
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok && exit.Signal() == "" {
		return fmt.Errorf("%w with status %d", errExit, exit.ExitStatus())
	}
	return err
}

// open waits for a free session, since a hardened image may have a lower MaxSessions.
func (s sshShell) open(ctx context.Context) (session *ssh.Session, err error) {
	err = poll.Until(ctx, sessionPause, func(context.Context) (err error) {
		session, err = s.client.NewSession()
		if _, refused := errors.AsType[*ssh.OpenChannelError](err); refused {
			return err
		}
		return poll.Permanent(err)
	})
	return session, err
}
