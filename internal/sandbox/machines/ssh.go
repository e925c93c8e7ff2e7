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
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

// maxSessions is sshd's default limit for one connection.
const maxSessions = 10

// ServeSSH accepts logins by the image's user with the machine's launch key, or one that it was just sent. It answers
// the commands that fetch logs, forwards SSH to other machines, and executes nothing. With real nodes it only passes
// each connection on.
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
			m, ok := f.sshServerAt(LocalHost(conn))
			switch {
			case !ok:
				conn.Close()
			case f.RealNodes:
				go Splice(ctx, conn, f.realSSHServer(m))
			default:
				go f.serveSSHConn(conn, m, hostKey)
			}
		}
	}()
	return nil
}

// sshServerAt returns the machine at address. A cluster's load balancers share an address, and SSH to it reaches a bastion.
func (f *Fleet) sshServerAt(address string) (machine, bool) {
	f.mu.Lock()
	machines := f.machines
	i := slices.IndexFunc(machines, func(m machine) bool {
		isBastion := m.Cluster != "" && m.Role == ""
		return isBastion && m.isRunning() && f.addresses[m.Cluster] == address
	})
	f.mu.Unlock()
	if i < 0 {
		return f.at(address)
	}
	return machines[i], true
}

func (f *Fleet) serveSSHConn(conn net.Conn, m machine, hostKey ssh.Signer) {
	defer conn.Close()
	if f.refusesSSH(m) {
		return
	}
	if f.Faults.Trigger(fault.SSHDown) {
		_, _ = io.Copy(io.Discard, conn)
		return
	}
	config := &ssh.ServerConfig{PublicKeyCallback: func(meta ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
		hasUser := meta.User() == cmp.Or(m.SSHUser, meta.User())
		if !hasUser || !f.hasKey(m, meta.User(), offered) {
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
	var sessions atomic.Int32
	for offer := range channels {
		if offer.ChannelType() == "direct-tcpip" {
			go f.forwardSSH(m, offer, hostKey)
		} else if sessions.Load() >= maxSessions {
			_ = offer.Reject(ssh.ConnectionFailed, "open failed")
		} else if session, requests, err := offer.Accept(); err == nil {
			sessions.Add(1)
			go func() {
				defer session.Close()
				defer sessions.Add(-1)
				f.serveSession(m, session, requests)
			}()
		}
	}
}

// sentKeyLife is how long EC2 Instance Connect keeps a key.
const sentKeyLife = time.Minute

// A sentKey has the key as a line of authorized_keys.
type sentKey struct{ instance, user, line string }

// AcceptKey lets a key log in to an instance for a minute. It returns false if no such instance runs.
func (f *Fleet) AcceptKey(instance, user string, key ssh.PublicKey) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.ContainsFunc(f.machines, func(m machine) bool { return m.ID == instance && m.isRunning() }) {
		return false
	}
	if f.sentKeys == nil {
		f.sentKeys = map[sentKey]time.Time{}
	}
	f.sentKeys[sentKey{instance, user, string(ssh.MarshalAuthorizedKey(key))}] = time.Now()
	return true
}

func (f *Fleet) hasKey(m machine, user string, offered ssh.PublicKey) bool {
	launchKey, _, _, _, err := ssh.ParseAuthorizedKey([]byte(m.SSHKey))
	if err == nil && bytes.Equal(launchKey.Marshal(), offered.Marshal()) {
		return true
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	sent := f.sentKeys[sentKey{m.ID, user, string(ssh.MarshalAuthorizedKey(offered))}]
	return time.Since(sent) < sentKeyLife
}

// forwardSSH answers `ssh -W HOST:22` as a bastion would. It serves that machine itself, and opens no connection.
func (f *Fleet) forwardSSH(from machine, offer ssh.NewChannel, hostKey ssh.Signer) {
	// RFC 4254, section 7.2.
	var to struct {
		Host       string
		Port       uint32
		Origin     string
		OriginPort uint32
	}
	err := ssh.Unmarshal(offer.ExtraData(), &to)
	m, exists := f.inCluster(from.Cluster, to.Host)
	if err != nil || !exists || to.Port != 22 {
		_ = offer.Reject(ssh.ConnectionFailed, "Connection refused")
		return
	}
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	go ssh.DiscardRequests(requests)
	near, far := net.Pipe()
	go f.serveSSHConn(far, m, hostKey)
	go func() {
		defer near.Close()
		_, _ = io.Copy(near, channel)
	}()
	_, _ = io.Copy(channel, near)
}

// inCluster returns the cluster's machine at address. A bastion reaches no other cluster's network.
func (f *Fleet) inCluster(cluster, address string) (machine, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range f.behind(address) {
		if m.Cluster == cluster {
			return m, true
		}
	}
	return machine{}, false
}

// refusesSSH reports whether a machine closes every connection. One listener serves all addresses, so it cannot refuse earlier.
func (f *Fleet) refusesSSH(m machine) bool { return f.logsOf(m).Fault == fault.NodeupMissing }

func (f *Fleet) serveSession(m machine, session ssh.Channel, requests <-chan *ssh.Request) {
	for request := range requests {
		_ = request.Reply(true, nil)
		var exec struct{ Command string }
		var exit struct{ Status uint32 }
		switch {
		case request.Type == "shell":
			fmt.Fprintf(session, "%s is a simulated machine, and has no shell. Give a command, such as: sudo journalctl --output=short-precise\r\n", m.ID)
		case request.Type == "exec" && ssh.Unmarshal(request.Payload, &exec) == nil:
			if _, err := fmt.Sscanf(exec.Command, "exit %d", &exit.Status); err != nil {
				fmt.Fprint(session, f.answer(m, exec.Command))
			}
		default:
			continue
		}
		_, _ = session.SendRequest("exit-status", false, ssh.Marshal(exit))
		return
	}
}
