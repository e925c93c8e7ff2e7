package machines

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/shell"
)

// ServeSSH accepts logins by the image's user with the machine's launch key. It returns canned output
// for the commands that `kops toolbox dump` sends, and executes nothing.
func (f *Fleet) ServeSSH(ctx context.Context) error {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	hostKey, err := ssh.NewSignerFromKey(key)
	if err != nil {
		return err
	}
	listener, err := Listen(ctx, 22)
	if err != nil {
		return err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go f.serveSSHConn(conn, hostKey)
		}
	}()
	return nil
}

func (f *Fleet) serveSSHConn(conn net.Conn, hostKey ssh.Signer) {
	defer conn.Close()
	m, ok := f.at(LocalHost(conn))
	if !ok {
		return
	}
	if f.Faults.Trigger(fault.SSHDown) {
		_, _ = io.Copy(io.Discard, conn)
		return
	}
	config := &ssh.ServerConfig{PublicKeyCallback: func(meta ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
		known, _, _, _, err := ssh.ParseAuthorizedKey([]byte(m.SSHKey))
		if err != nil || !bytes.Equal(known.Marshal(), offered.Marshal()) || meta.User() != cmp.Or(m.SSHUser, meta.User()) {
			return nil, errors.New("wrong user or key")
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(hostKey)
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offer := range channels {
		if session, requests, err := offer.Accept(); err == nil {
			go f.serveSession(m, session, requests)
		}
	}
}

func (f *Fleet) serveSession(m machine, session ssh.Channel, requests <-chan *ssh.Request) {
	defer session.Close()
	for request := range requests {
		_ = request.Reply(true, nil)
		var exec struct{ Command string }
		if request.Type == "exec" && ssh.Unmarshal(request.Payload, &exec) == nil {
			fmt.Fprint(session, f.answer(m, exec.Command))
			_, _ = session.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{}))
			return
		}
	}
}

func (f *Fleet) answer(m machine, command string) string {
	// A bastion passes the command on: ssh -o OPTION HOST COMMAND.
	if words, _ := shell.Split(command); len(words) == 5 && words[0] == "ssh" {
		if inner, ok := f.at(words[3]); ok {
			return f.answer(inner, words[4])
		}
	}
	switch {
	case strings.Contains(command, "list-units"):
		return "kubelet.service\ncontainerd.service\nkops-configuration.service\n"
	case strings.Contains(command, "find /var/log") && m.isControlPlane():
		return "/var/log/kube-apiserver.log\x00/var/log/etcd.log\x00"
	case strings.Contains(command, "find "):
		return ""
	case strings.HasSuffix(command, "journalctl --output=short-precise"):
		return fmt.Sprintf("%s systemd[1]: Started kubelet.service.\n%s", m.ID, f.NodeLog)
	}
	return fmt.Sprintf("%s, a simulated machine, was asked: %s\n", m.ID, command)
}
