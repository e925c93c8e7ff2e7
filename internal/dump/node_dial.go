package dump

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

const (
	// maxDialTime limits only the TCP connection, which the kernel accepts even on an overloaded machine.
	maxDialTime = 5 * time.Second
	// Beyond MaxStartups, which scanners on the Internet can fill, sshd drops new connections at random.
	loginAttempts, loginPause = 4, 100 * time.Millisecond
)

// A KeySender makes an instance accept a public key for a user for a short time, through the cloud's API.
type KeySender func(ctx context.Context, instance, user, publicKey string) error

// A dialer logs in to machines. It keeps one connection to each bastion, which stays far below the bastion's
// MaxStartups. MaxSessions does not apply to the connections that a bastion forwards.
type dialer struct {
	// life ends with the dialer. A login to a bastion uses it, because all machines share the result.
	life    context.Context
	stop    context.CancelFunc
	key     func() (ssh.Signer, error)
	sendKey KeySender
	// dialTime limits a TCP connection, and bastionTime a whole login to a bastion.
	dialTime, bastionTime time.Duration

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

func newDialer(ctx context.Context, options machineOptions) *dialer {
	d := &dialer{
		sendKey:     options.SendKey,
		dialTime:    min(maxDialTime, options.Timeout/4),
		bastionTime: options.Timeout / 2,
		bastions:    map[string]*bastion{},
	}
	d.life, d.stop = context.WithCancel(ctx)
	d.key = sync.OnceValues(func() (ssh.Signer, error) { return readKey(options.KeyFile) })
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
		return d.login(ctx, m.Host, d.direct)
	}
	via, err := d.chooseBastion(ctx, m.Bastions)
	if err != nil {
		return nil, fmt.Errorf("the bastion: %w", err)
	}
	client, err := d.login(ctx, m.Host, d.through(via))
	if err != nil {
		return nil, fmt.Errorf("through %s: %w", via.Address, err)
	}
	return client, nil
}

// chooseBastion waits a little for each bastion in turn, so that a silent one hides no other. It goes round again
// for as long as one of them is only late.
func (d *dialer) chooseBastion(ctx context.Context, hosts []Host) (chosen Host, err error) {
	err = poll.Until(ctx, loginPause, func(ctx context.Context) error {
		var errs []error
		for _, host := range hosts {
			turn, cancel := poll.Within(ctx, d.dialTime)
			_, err := d.bastion(turn, host)
			cancel()
			if err == nil {
				chosen = host
				return nil
			}
			errs = append(errs, err)
		}
		if slices.ContainsFunc(errs, isTimeout) {
			return errors.Join(errs...)
		}
		return poll.Permanent(errors.Join(errs...))
	})
	return chosen, err
}

func isTimeout(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}

// bastion returns the shared connection to a bastion. It remembers a refusal, and logs in again after a timeout or a break.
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
	ctx, cancel := poll.Within(d.life, d.bastionTime)
	b.client, b.err = d.login(ctx, host, d.direct)
	cancel()
	if isTimeout(b.err) {
		d.forget(host)
	}
	close(b.ready)
	if b.err != nil {
		return
	}
	defer context.AfterFunc(d.life, func() { b.client.Close() })()
	_ = b.client.Wait() // The machines behind it report the break.
	d.forget(host)
}

func (d *dialer) forget(bastion Host) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.bastions, bastion.Address)
}

func (d *dialer) direct(ctx context.Context, network, address string) (net.Conn, error) {
	return (&net.Dialer{Timeout: d.dialTime}).DialContext(ctx, network, address)
}

func (d *dialer) through(via Host) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		client, err := d.bastion(ctx, via)
		if err != nil {
			return nil, err
		}
		ctx, cancel := poll.Within(ctx, d.dialTime)
		defer cancel()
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

// login tries each of the host's users. Once the key has been refused, it has the cloud send it before each further try.
func (d *dialer) login(ctx context.Context, host Host, dial dialFunc) (*ssh.Client, error) {
	canSend := d.sendKey != nil && host.Instance != ""
	tries := host.Users
	if canSend && len(tries) > 0 {
		tries = slices.Concat(tries[:1], tries)
	}
	var sendErr error
	for i, user := range tries {
		if canSend && i > 0 {
			sendErr = d.send(ctx, host.Instance, user)
		}
		client, err := d.loginAs(ctx, host.Address, user, dial)
		switch {
		case err == nil:
			return client, nil
		case ctx.Err() != nil:
			return nil, errors.Join(fmt.Errorf("logging in to %s: %w", host.Address, context.Cause(ctx)), sendErr)
		case !strings.Contains(err.Error(), "unable to authenticate"): // The library has no type for this error.
			return nil, errors.Join(fmt.Errorf("logging in to %s: %w", host.Address, err), sendErr)
		}
	}
	refusal := host.Address + " refuses the key for " + strings.Join(host.Users, " and ")
	if sendErr != nil {
		return nil, fmt.Errorf("%s; %w", refusal, sendErr)
	}
	return nil, fmt.Errorf("%s; give a login that it has (--ssh-user, --ssh-private-key)", refusal)
}

// send leaves time for the other users, even if the cloud does not answer.
func (d *dialer) send(ctx context.Context, instance, user string) error {
	key, err := d.key()
	if err != nil {
		return err
	}
	ctx, cancel := poll.Within(ctx, halfOfTimeLeft(ctx))
	defer cancel()
	publicKey := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key.PublicKey())))
	return d.sendKey(ctx, instance, user, publicKey)
}

// loginAs makes a new connection, since sshd allows no change of user.
func (d *dialer) loginAs(ctx context.Context, address, user string, dial dialFunc) (*ssh.Client, error) {
	_, _, err := net.SplitHostPort(address)
	if err != nil {
		address = net.JoinHostPort(address, "22")
	}
	for attempt := 1; ; attempt++ {
		client, err := d.handshake(ctx, address, user, dial)
		if attempt == loginAttempts || !wasDropped(err) {
			return client, err
		}
		err = poll.Sleep(ctx, loginPause<<(attempt-1))
		if err != nil {
			return nil, err
		}
	}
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
