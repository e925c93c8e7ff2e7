// Package sshtest starts SSH servers on loopback, with sshd's limits, for tests that need no cluster.
package sshtest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/kubetest2kops/kubetest2-kops/internal/login"
)

// User is the only login that a Server accepts.
const User = "ubuntu"

// sshd's defaults. It drops connections at random from the tenth unauthenticated one, and a Server drops all of those.
const maxSessions, maxStartups = 10, 10

// A Key is both the client's key and the servers' host key.
type Key struct {
	File   string
	signer ssh.Signer
}

// NewKey generates a key in a temporary directory.
func NewKey(tb testing.TB) Key {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "key")
	generateErr := login.GenerateKey(path)
	data, readErr := os.ReadFile(path)
	signer, err := ssh.ParsePrivateKey(data)
	if err := cmp.Or(generateErr, readErr, err); err != nil {
		tb.Fatal(err)
	}
	return Key{path, signer}
}

// A Server is one machine.
type Server struct {
	// Run answers a command, and returns its exit status. ctx ends with the connection.
	Run func(ctx context.Context, command string, stdout, stderr io.Writer) int
	// Behind holds the machines that this one forwards to, by address.
	Behind map[string]*Server
	// MaxSessions, if set, replaces sshd's default.
	MaxSessions int32
	// Drop is how many connections it closes at once before it serves one.
	Drop int32
	// Silent makes it accept connections and never answer.
	Silent bool
	// Ignore is how many connections it leaves unanswered before it serves one.
	Ignore int32
	// Delay is how long it waits before each handshake.
	Delay time.Duration
	// Keyless makes it refuse every key while it is set.
	Keyless atomic.Bool

	// Connections counts all that were made to it.
	Connections atomic.Int32
	startups    atomic.Int32
}

// Start listens until the test ends, and returns the address with its port.
func (s *Server) Start(tb testing.TB, key Key) string {
	tb.Helper()
	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go s.serve(conn, key)
		}
	}()
	return listener.Addr().String()
}

func (s *Server) serve(conn net.Conn, key Key) {
	defer conn.Close()
	count := s.Connections.Add(1)
	if count <= s.Drop {
		return
	}
	if s.Silent || count <= s.Ignore {
		_, _ = io.Copy(io.Discard, conn)
		return
	}
	time.Sleep(s.Delay)
	config := &ssh.ServerConfig{PublicKeyCallback: func(meta ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
		if s.Keyless.Load() || meta.User() != User || !bytes.Equal(offered.Marshal(), key.signer.PublicKey().Marshal()) {
			return nil, errors.New("wrong user or key")
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(key.signer)
	if s.startups.Add(1) > maxStartups {
		conn.Close()
	}
	_, offers, requests, err := ssh.NewServerConn(conn, config)
	if s.startups.Add(-1); err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var sessions atomic.Int32
	for offer := range offers {
		switch {
		case offer.ChannelType() == "direct-tcpip":
			go s.forward(offer, key)
		case sessions.Load() >= cmp.Or(s.MaxSessions, maxSessions):
			_ = offer.Reject(ssh.ConnectionFailed, "open failed")
		default:
			sessions.Add(1)
			go s.session(ctx, offer, func() { sessions.Add(-1) })
		}
	}
}

func (s *Server) session(ctx context.Context, offer ssh.NewChannel, ended func()) {
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	defer ended()
	var exec struct{ Command string }
	if request := <-requests; request != nil && ssh.Unmarshal(request.Payload, &exec) == nil && request.Reply(true, nil) == nil {
		status := s.Run(ctx, exec.Command, channel, channel.Stderr())
		_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(status)}))
	}
}

func (s *Server) forward(offer ssh.NewChannel, key Key) {
	var to struct {
		Host   string
		Port   uint32
		Origin []byte `ssh:"rest"`
	}
	_ = ssh.Unmarshal(offer.ExtraData(), &to) // A malformed request names no machine.
	machine := s.Behind[to.Host]
	if machine == nil || to.Port != 22 {
		_ = offer.Reject(ssh.ConnectionFailed, "No route to host")
		return
	}
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	go ssh.DiscardRequests(requests)
	near, far := net.Pipe()
	go machine.serve(far, key)
	go func() {
		defer near.Close()
		_, _ = io.Copy(near, channel)
	}()
	_, _ = io.Copy(channel, near)
}
