package dump

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

const (
	maxLoginTime = 10 * time.Second
	// Beyond MaxStartups, which scanners on the Internet can fill, sshd drops new connections at random.
	loginAttempts, loginPause = 4, 100 * time.Millisecond
)

// A dialer logs in to machines. It keeps one connection to each bastion, which stays far below the bastion's
// MaxStartups. MaxSessions does not apply to the connections that a bastion forwards.
type dialer struct {
	// life ends with the dialer. A login to a bastion uses it, because all machines share the result.
	life      context.Context
	stop      context.CancelFunc
	key       func() (ssh.Signer, error)
	loginTime time.Duration

	mu       sync.Mutex
	bastions map[string]*bastion
}

// A bastion is a login that may still be under way. Its other fields are set when ready is closed.
type bastion struct {
	ready  chan struct{}
	client *ssh.Client
	err    error
}

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

func newDialer(ctx context.Context, keyFile string, machineTime time.Duration) *dialer {
	d := &dialer{loginTime: min(maxLoginTime, machineTime/4), bastions: map[string]*bastion{}}
	d.life, d.stop = context.WithCancel(ctx)
	d.key = sync.OnceValues(func() (ssh.Signer, error) { return readKey(keyFile) })
	return d
}

func (d *dialer) close() { d.stop() }

func readKey(path string) (ssh.Signer, error) {
	if path == "" {
		return nil, errors.New("there is no private key")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the private key: %w", err)
	}
	key, err := ssh.ParsePrivateKey(data)
	if err != nil {
		return nil, fmt.Errorf("reading the private key %s: %w", path, err)
	}
	return key, nil
}

// connect logs in to a machine, through the first of its bastions that answers.
func (d *dialer) connect(ctx context.Context, m Machine) (*ssh.Client, error) {
	if _, err := d.key(); err != nil {
		return nil, err
	}
	if m.Address == "" {
		return nil, errors.New("the machine has no address")
	}
	if len(m.Bastions) == 0 {
		return d.login(ctx, m.Host, new(net.Dialer).DialContext)
	}
	var errs []error
	for _, via := range m.Bastions {
		if _, err := d.bastion(ctx, via); err != nil {
			errs = append(errs, fmt.Errorf("the bastion: %w", err))
			continue
		}
		client, err := d.login(ctx, m.Host, d.through(via))
		if err != nil {
			return nil, fmt.Errorf("through %s: %w", via.Address, err)
		}
		return client, nil
	}
	return nil, errors.Join(errs...)
}

// bastion returns the shared connection to a bastion. It remembers a failed login, and replaces a connection that has broken.
func (d *dialer) bastion(ctx context.Context, host Host) (*ssh.Client, error) {
	d.mu.Lock()
	b := d.bastions[host.Address]
	if b == nil {
		b = &bastion{ready: make(chan struct{})}
		d.bastions[host.Address] = b
		go d.keep(b, host)
	}
	d.mu.Unlock()
	select {
	case <-b.ready:
		return b.client, b.err
	case <-ctx.Done():
		return nil, fmt.Errorf("logging in to %s: %w", host.Address, context.Cause(ctx))
	}
}

func (d *dialer) keep(b *bastion, host Host) {
	b.client, b.err = d.login(d.life, host, new(net.Dialer).DialContext)
	close(b.ready)
	if b.err != nil {
		return
	}
	defer context.AfterFunc(d.life, func() { b.client.Close() })()
	_ = b.client.Wait() // The machines behind it report the break.
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.bastions, host.Address)
}

func (d *dialer) through(via Host) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		client, err := d.bastion(ctx, via)
		if err != nil {
			return nil, err
		}
		tunnel, err := client.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		// Closing a tunnel ends a read only once the bastion agrees. Closing a pipe ends it at once.
		near, far := net.Pipe()
		relay := func(to, from net.Conn) {
			defer to.Close()
			_, _ = io.Copy(to, from) // The reader sees the end.
		}
		go relay(tunnel, far)
		go relay(far, tunnel)
		return near, nil
	}
}

// login tries each of the host's users on a new connection, since sshd allows no change of user.
func (d *dialer) login(ctx context.Context, host Host, dial dialFunc) (*ssh.Client, error) {
	ctx, cancel := poll.Within(ctx, d.loginTime)
	defer cancel()
	address := host.Address
	if _, _, err := net.SplitHostPort(address); err != nil {
		address = net.JoinHostPort(address, "22")
	}
	for _, user := range host.Users {
		client, err := d.handshake(ctx, address, user, dial)
		for attempt := 1; attempt < loginAttempts && wasDropped(err) && poll.Sleep(ctx, loginPause<<(attempt-1)) == nil; attempt++ {
			client, err = d.handshake(ctx, address, user, dial)
		}
		switch {
		case err == nil:
			return client, nil
		case ctx.Err() != nil:
			return nil, fmt.Errorf("logging in to %s: %w", host.Address, context.Cause(ctx))
		case !strings.Contains(err.Error(), "unable to authenticate"): // The library has no type for this error.
			return nil, fmt.Errorf("logging in to %s: %w", host.Address, err)
		}
	}
	return nil, fmt.Errorf("%s refuses the key for %s; give --ssh-user and --ssh-private-key of a login that it has", host.Address, strings.Join(host.Users, " and "))
}

func wasDropped(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrClosedPipe) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

func (d *dialer) handshake(ctx context.Context, address, user string, dial dialFunc) (*ssh.Client, error) {
	key, err := d.key()
	if err != nil {
		return nil, err
	}
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	keepOpen := context.AfterFunc(ctx, func() { conn.Close() })
	secured, channels, requests, err := ssh.NewClientConn(conn, address, &ssh.ClientConfig{
		User: user, Auth: []ssh.AuthMethod{ssh.PublicKeys(key)},
		// Each machine makes its host key at boot, so there is none to check against. It is sent no secret and no agent.
		HostKeyCallback: ssh.InsecureIgnoreHostKey(),
	})
	if !keepOpen() {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, err
	}
	return ssh.NewClient(secured, channels, requests), nil
}
