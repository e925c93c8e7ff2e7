package dump

import (
	"bytes"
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
	copyBuffer = 8 << 10
	// maxComplaint is how much of a command's standard error is kept.
	maxComplaint = 64 << 10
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
	// The library holds up to 2 MiB of standard error meanwhile.
	if _, err := io.CopyBuffer(w, stdout, make([]byte, copyBuffer)); err != nil {
		return err
	}
	complaint, err := io.ReadAll(io.LimitReader(stderr, maxComplaint))
	if err != nil {
		return err
	}
	dropped, _ := io.Copy(io.Discard, stderr) // Wait reports a broken connection.
	if dropped > 0 {
		// Half a line could hold half a secret, which masking would miss.
		complaint = complaint[:bytes.LastIndexByte(complaint, '\n')+1]
	}
	err = session.Wait()
	exit, failed := errors.AsType[*ssh.ExitError](err)
	if !failed || exit.Signal() != "" {
		return err
	}
	if _, err := w.Write(complaint); err != nil {
		return err
	}
	return fmt.Errorf("%w with status %d", errExit, exit.ExitStatus())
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
