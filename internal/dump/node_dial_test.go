package dump

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/sshtest"
)

func TestAHandshakeHasHalfOfTheMachinesTime(t *testing.T) {
	l := newLab(t)
	l.Timeout = 12 * time.Second
	l.expect(t.Context(), "", l.machine("busy", Worker, &sshtest.Server{Run: answer, Delay: 3500 * time.Millisecond}))
	l.expectCounts(map[string]int{"busy": filesOfAnswer})
}

func privateMachine(id string, bastions ...Host) Machine {
	return Machine{ID: id, Dir: id, Rank: Worker, Host: Host{Address: id, Users: []string{sshtest.User}}, Bastions: bastions}
}

// The limit of one machine makes b wait until a has given up.
func TestABastionIsTriedAgainAfterATimeout(t *testing.T) {
	l := newLab(t)
	l.Timeout = 4 * time.Second
	l.MaxMachines = 1
	bastion := l.machine("", Worker, &sshtest.Server{Ignore: 1, Behind: map[string]*sshtest.Server{"b": {Run: answer}}}).Host
	l.expect(t.Context(), `a: SSH: .*`, privateMachine("a", bastion), privateMachine("b", bastion))
	l.expectCounts(map[string]int{"b": filesOfAnswer})
}

func TestASilentBastionLeavesTimeForTheNext(t *testing.T) {
	l := newLab(t)
	l.Timeout = 8 * time.Second
	silent := l.machine("", Worker, &sshtest.Server{Silent: true}).Host
	working := l.machine("", Worker, &sshtest.Server{Behind: map[string]*sshtest.Server{"a": {Run: answer}}}).Host
	l.expect(t.Context(), "", privateMachine("a", silent, working))
	l.expectCounts(map[string]int{"a": filesOfAnswer})
}

func TestARefusedKeyIsSent(t *testing.T) {
	l := newLab(t)
	servers := map[string]*sshtest.Server{"denied": {}, "keyless": {Run: answer}, "other-image": {Run: answer}}
	var machines []Machine
	for id, server := range servers {
		server.Keyless.Store(true)
		m := l.machine(id, Worker, server)
		if id == "other-image" {
			m.Users = []string{"admin", sshtest.User}
		}
		machines = append(machines, m)
	}
	l.SendKey = func(_ context.Context, instance, user, publicKey string) error {
		switch {
		case instance == "denied":
			return errors.New("no permission")
		case instance == "usual" || !strings.HasPrefix(publicKey, "ssh-"):
			t.Errorf("%s was sent %.20q", instance, publicKey)
		case user == sshtest.User:
			servers[instance].Keyless.Store(false)
		}
		return nil
	}
	machines = append(machines, l.machine("usual", Worker, &sshtest.Server{Run: answer}))
	l.expect(t.Context(), `denied: SSH: \S+ refuses the key for ubuntu; no permission`, machines...)
	l.expectCounts(map[string]int{"keyless": filesOfAnswer, "other-image": filesOfAnswer, "usual": filesOfAnswer})
}

func TestTheAdviceAfterARefusalIsNotMasked(t *testing.T) {
	l := newLab(t)
	m := l.machine("a", Worker, &sshtest.Server{})
	m.Users = []string{"admin"}
	l.Agent = func(context.Context, string, string) (string, error) { return "", errors.New("no agent") }
	reason := collectMachines(t.Context(), l.machineOptions, []Machine{m})[0].Reason
	masked := redact.New(nil).String(reason)
	if masked != reason || !strings.Contains(reason, "--ssh-user") {
		t.Errorf("%q became %q", reason, masked)
	}
}
