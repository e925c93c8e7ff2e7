package dump

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// The defaults of `kops toolbox dump`.
const (
	defaultMaxMachines = 500
	defaultTimeout     = time.Minute
)

const (
	// machinesAtOnce bounds memory, open files and the scratch space.
	machinesAtOnce = 64
	// agentsAtOnce is lower, because each command takes several calls of an API that the whole account shares.
	agentsAtOnce = 8
)

// A Rank says how much a machine's logs matter. The lowest comes first.
type Rank int

// The ranks.
const (
	ControlPlane Rank = iota
	NeverJoined
	Worker
)

// A Host is an SSH server.
type Host struct {
	// Address is a name or an IP address. The port is 22 unless it has one.
	Address string
	// Users are tried in turn until the server accepts one.
	Users []string
	// Instance is the machine that answers at Address, or "" if that is unknown.
	Instance string
}

// A Machine is one instance to fetch logs from.
type Machine struct {
	Host
	// ID is the cloud's name for it, and Dir is the name of its directory.
	ID, Dir string
	Rank    Rank
	// Bastions are tried in turn. Without any, the machine is dialled directly.
	Bastions []Host
}

// machineOptions say how to reach the machines, and where their logs go.
type machineOptions struct {
	// KeyFile is the SSH private key, or "".
	KeyFile string
	// SendKey and Agent are nil if the cloud has none.
	SendKey KeySender
	Agent   Agent
	// MaxMachines limits how many machines are fetched. One that cannot be reached does not count, and the control
	// plane is fetched even beyond the limit.
	MaxMachines int
	// Timeout is the limit for one machine. Zero means DefaultTimeout.
	Timeout time.Duration
	// Scratch is a private directory, in which the logs wait for Save.
	Scratch string
	// Save takes a machine's files, which are beneath root/m.Dir and still hold any secrets. They are deleted when it
	// returns. It is called for several machines at once.
	Save func(m Machine, root string) error
}

// A Failure says why all or part of a machine's logs are missing.
type Failure struct {
	Machine string `json:"machine"`
	Reason  string `json:"reason"`
}

type machineCollector struct {
	machineOptions
	ssh    *dialer
	agents *semaphore.Weighted
}

// collectMachines fetches logs under the names that `kops toolbox dump` gives them: over SSH, or else through the
// cloud's agent. It starts on the machines in their order. It returns the failures by machine.
func collectMachines(ctx context.Context, options machineOptions, machines []Machine) []Failure {
	options.Timeout = cmp.Or(options.Timeout, defaultTimeout)
	c := machineCollector{options, newDialer(ctx, options), semaphore.NewWeighted(agentsAtOnce)}
	defer c.ssh.close()

	type result struct {
		id      string
		reached bool
		err     error
	}
	results := make(chan result, machinesAtOnce)
	var failures []Failure
	var started, running, reached int
	awaitOne := func() {
		r := <-results
		running--
		if r.reached {
			reached++
		}
		if r.err != nil {
			failures = append(failures, Failure{r.id, r.err.Error()})
		}
	}
	for _, m := range machines {
		overLimit := func() bool { return m.Rank != ControlPlane && reached+running >= c.MaxMachines }
		for running == machinesAtOnce || running > 0 && overLimit() {
			awaitOne()
		}
		if overLimit() {
			break
		}
		started, running = started+1, running+1
		root := filepath.Join(c.Scratch, strconv.Itoa(started))
		go func() {
			reached, err := c.collect(ctx, m, root)
			results <- result{m.ID, reached, err}
		}()
	}
	for running > 0 {
		awaitOne()
	}
	slices.SortFunc(failures, func(a, b Failure) int { return cmp.Compare(a.Machine, b.Machine) })
	return failures
}

// dirName matches a host name or an address.
var dirName = regexp.MustCompile(`^[\w:][\w.:-]*$`)

func (c machineCollector) collect(ctx context.Context, m Machine, root string) (reached bool, err error) {
	switch {
	case ctx.Err() != nil:
		return false, fmt.Errorf("not tried: %w", context.Cause(ctx))
	case !dirName.MatchString(m.Dir):
		return false, fmt.Errorf("%q cannot name a directory", m.Dir)
	}
	defer os.RemoveAll(root)
	dir := filepath.Join(root, m.Dir)
	began := time.Now()
	reached, err = c.overSSH(ctx, m, dir)
	if !reached && c.Agent != nil && ctx.Err() == nil {
		sshErr := err
		reached, err = c.overAgent(ctx, m, dir, c.Timeout-time.Since(began))
		if err != nil {
			err = fmt.Errorf("%w; through the cloud's agent: %w", sshErr, err)
		}
	}
	return reached, errors.Join(err, c.Save(m, root))
}

func (c machineCollector) overSSH(ctx context.Context, m Machine, dir string) (reached bool, err error) {
	ctx, cancel := poll.Within(ctx, c.Timeout)
	defer cancel()
	// The other half is left for the agent.
	connecting, cancel := poll.Within(ctx, halfOfTimeLeft(ctx))
	defer cancel()
	client, err := c.ssh.connect(connecting, m)
	if err != nil {
		return false, fmt.Errorf("SSH: %w", err)
	}
	// Only closing the connection ends a command on a machine that hangs.
	disconnect := sync.OnceFunc(func() { client.Close() })
	defer disconnect()
	defer context.AfterFunc(ctx, disconnect)()
	return true, fetch(ctx, sshShell{client}, dir)
}

// overAgent does not count the wait for its turn against limit, since other machines cause that.
func (c machineCollector) overAgent(ctx context.Context, m Machine, dir string, limit time.Duration) (reached bool, err error) {
	if c.agents.Acquire(ctx, 1) != nil {
		return false, context.Cause(ctx)
	}
	defer c.agents.Release(1)
	ctx, cancel := poll.Within(ctx, limit)
	defer cancel()
	remote, err := openAgentShell(ctx, c.Agent, m.ID)
	if err != nil {
		return false, err
	}
	defer remote.close(ctx)
	return true, fetch(ctx, remote, dir)
}
