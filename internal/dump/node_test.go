package dump

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/sshtest"
)

// answer plays a machine that has a kubelet which has failed, and no nft. It echoes the other commands.
func answer(_ context.Context, command string, stdout, stderr io.Writer) int {
	switch {
	case strings.Contains(command, "list-units"):
		fmt.Fprint(stdout, "● kubelet.service loaded failed failed\nssh.service loaded active running after docker.service\n")
	case strings.Contains(command, "find /var/log"):
		fmt.Fprint(stdout, "/var/log/kern.log\x00/var/log/etcd.log.1\x00/var/log/auth.log\x00/var/log/aws-routed-eni/ipamd.log\x00")
	case strings.Contains(command, "find "):
		return 1
	case strings.Contains(command, "nft"):
		fmt.Fprintln(stderr, "nft: command not found")
		return 127
	default:
		fmt.Fprintln(stdout, command)
	}
	return 0
}

// filesOfAnswer counts what a machine gives that answers in that way.
var filesOfAnswer = len(everywhere) + 3

// A lab starts machines, and keeps what was fetched from them.
type lab struct {
	*testing.T
	machineOptions
	key sshtest.Key

	mu    sync.Mutex
	files map[string]string
}

func newLab(t *testing.T) *lab {
	t.Parallel()
	l := &lab{T: t, key: sshtest.NewKey(t), files: map[string]string{}}
	l.machineOptions = machineOptions{KeyFile: l.key.File, MaxMachines: defaultMaxMachines, Scratch: t.TempDir(), Save: l.save}
	return l
}

func (l *lab) save(_ Machine, root string) error {
	names, err := listFiles(root)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range names {
		data, err := os.ReadFile(filepath.Join(root, name))
		if l.files[name] = string(data); err != nil {
			return err
		}
	}
	return nil
}

func (l *lab) machine(id string, rank Rank, server *sshtest.Server) Machine {
	return Machine{ID: id, Dir: id, Rank: rank, Host: Host{Address: server.Start(l.T, l.key), Users: []string{sshtest.User}, Instance: id}}
}

// expect collects, and compares the failures, each as a line "MACHINE: REASON", with a pattern.
func (l *lab) expect(ctx context.Context, pattern string, machines ...Machine) {
	l.Helper()
	var lines []string
	for _, failure := range collectMachines(ctx, l.machineOptions, machines) {
		lines = append(lines, failure.Machine+": "+failure.Reason)
	}
	if got := strings.Join(lines, "\n"); !regexp.MustCompile("^" + pattern + "$").MatchString(got) {
		l.Errorf("the failures are %q, want %s", got, pattern)
	}
	if left, _ := os.ReadDir(l.Scratch); len(left) > 0 {
		l.Errorf("the scratch directory still has %v", left)
	}
}

func (l *lab) expectCounts(want map[string]int) {
	l.Helper()
	got := map[string]int{}
	for name := range l.files {
		dir, _, _ := strings.Cut(name, "/")
		got[dir]++
	}
	if !maps.Equal(got, want) {
		l.Errorf("the machines have these numbers of files: %v, want %v", got, want)
	}
}

func TestTheFilesOfAMachine(t *testing.T) {
	l := newLab(t)
	l.expect(t.Context(), "", l.machine("a", Worker, &sshtest.Server{Run: answer}))
	l.expectCounts(map[string]int{"a": filesOfAnswer})
	for name, want := range map[string]string{
		"kubelet.log": "-u kubelet.service\n", "kern.log": " -k\n", "etcd.log.1": "cat /var/log/etcd.log.1\n",
		"aws-routed-eni_ipamd.log": "/ipamd.log\n", "nftables-ruleset.log": "command not found\n",
	} {
		if got := l.files["a/"+name]; !strings.HasSuffix(got, want) {
			t.Errorf("%s holds %q", name, got)
		}
	}
}

func TestStrictServers(t *testing.T) {
	l := newLab(t)
	otherImage, wrongUser := l.machine("image", Worker, &sshtest.Server{Run: answer}), l.machine("user", Worker, &sshtest.Server{})
	otherImage.Users, wrongUser.Users = []string{"admin", sshtest.User}, []string{"admin", "core"}
	l.expect(t.Context(), `none: SSH: the machine has no address\nup: "../up" cannot name a directory\nuser: SSH: \S+ refuses the key for admin and core; .*`,
		l.machine("sessions", Worker, &sshtest.Server{Run: answer, MaxSessions: 2}), l.machine("startups", Worker, &sshtest.Server{Run: answer, Drop: 2}),
		otherImage, wrongUser, Machine{ID: "none", Dir: "none"}, Machine{ID: "up", Dir: "../up"})
	l.expectCounts(map[string]int{"sessions": filesOfAnswer, "startups": filesOfAnswer, "image": filesOfAnswer})
}

// No machine answers until all have been asked, so the test passes only if they are fetched at once.
func TestMachinesBehindABastionAreFetchedAtOnce(t *testing.T) {
	const count = 25
	l := newLab(t)
	bastion := &sshtest.Server{Behind: map[string]*sshtest.Server{}}
	broken := &sshtest.Server{Drop: 1 << 30}
	bastions := []Host{l.machine("", Worker, broken).Host, l.machine("", Worker, bastion).Host}
	var unasked sync.WaitGroup
	unasked.Add(count)
	machines, want := []Machine{privateMachine("gone", bastions...)}, map[string]int{}
	for i := range count {
		id, asked := fmt.Sprint("private-", i), sync.OnceFunc(unasked.Done)
		bastion.Behind[id] = &sshtest.Server{Run: func(ctx context.Context, command string, stdout, stderr io.Writer) int {
			asked()
			unasked.Wait()
			return answer(ctx, command, stdout, stderr)
		}}
		machines, want[id] = append(machines, privateMachine(id, bastions...)), filesOfAnswer
	}
	l.expect(t.Context(), `gone: SSH: through \S+ logging in to gone: .*No route to host.*`, machines...)
	l.expectCounts(want)
	if good, bad := bastion.Connections.Load(), broken.Connections.Load(); good != 1 || bad != loginAttempts {
		t.Errorf("the bastion had %d connections, and the broken one %d", good, bad)
	}
}

func TestAHangCostsOnlyItsOwnLogs(t *testing.T) {
	l := newLab(t)
	l.Timeout = 4 * time.Second
	stuck := &sshtest.Server{Run: func(ctx context.Context, command string, stdout, stderr io.Writer) int {
		if command == widenPath+everywhere[0].command || strings.Contains(command, "list-units") {
			fmt.Fprint(stdout, "a whole line\nhalf a secr")
			<-ctx.Done()
		}
		return answer(ctx, command, stdout, stderr)
	}}
	l.expect(t.Context(), `silent: SSH: logging in to \S+ gave up after 2s\nstuck: gave up after 4s, without journal.log, the list of the services`,
		l.machine("silent", ControlPlane, &sshtest.Server{Silent: true}), l.machine("stuck", ControlPlane, stuck), l.machine("well", Worker, &sshtest.Server{Run: answer}))
	l.expectCounts(map[string]int{"stuck": filesOfAnswer - 1, "well": filesOfAnswer})
	if got := l.files["stuck/journal.log"]; got != "a whole line\n" {
		t.Errorf("the journal holds %q", got)
	}
}

func TestTheLimitCountsMachinesThatAnswer(t *testing.T) {
	for limit, want := range map[int][]string{0: {"cp1", "cp2"}, 3: {"cp1", "cp2", "a"}} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			l := newLab(t)
			l.MaxMachines = limit
			well := &sshtest.Server{Run: answer}
			l.expect(t.Context(), `(dead: .*)?`, l.machine("cp1", ControlPlane, well), l.machine("cp2", ControlPlane, well),
				Machine{ID: "dead", Dir: "dead", Rank: NeverJoined}, l.machine("a", Worker, well), l.machine("b", Worker, well))
			counts := map[string]int{}
			for _, id := range want {
				counts[id] = filesOfAnswer
			}
			l.expectCounts(counts)
		})
	}
}

func TestNoMachineIsTriedAfterTheEnd(t *testing.T) {
	l := newLab(t)
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(errors.New("interrupted"))
	l.expect(ctx, "a: not tried: interrupted", l.machine("a", Worker, &sshtest.Server{}))
}

func TestListingsAreBounded(t *testing.T) {
	l := newLab(t)
	l.expect(t.Context(), `(?s)a: the list of /var/log/: it is longer than .*more than 500 files`, l.machine("a", Worker, &sshtest.Server{
		Run: func(_ context.Context, command string, stdout, _ io.Writer) int {
			for i := 0; strings.Contains(command, "find /var/log"); i++ {
				if _, err := fmt.Fprintf(stdout, "/var/log/etcd.log.%0200d\x00", i); err != nil {
					break
				}
			}
			return 0
		},
	}))
	l.expectCounts(map[string]int{"a": maxFiles})
}
