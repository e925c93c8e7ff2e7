package login

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
)

// A Client is the OpenSSH program and the credentials that it offers.
type Client struct {
	Program, Key string
	// User, if set, replaces the one that kops infers.
	User string
}

// A hop is one machine on the way.
type hop struct{ host, user string }

// Args returns the arguments that log in to m and run command, or a shell if command is empty.
func (client Client) Args(c Cluster, m Machine, command []string) ([]string, error) {
	last, jump := c.route(m)
	last.user = cmp.Or(client.User, last.user)
	if err := last.check(); err != nil {
		return nil, fmt.Errorf("cannot log in to %s: %w", m.ID, err)
	}
	args := client.options(last)
	if jump.host != "" {
		// A bastion may have another image, and so another user. One that kops did not infer applies to both.
		if jump.user == "" || last.user != m.User {
			jump.user = last.user
		}
		if err := jump.check(); err != nil {
			return nil, fmt.Errorf("cannot log in to the bastion: %w", err)
		}
		// ProxyJump would not pass the key and the other options on to the bastion.
		proxy := slices.Concat([]string{client.Program}, client.options(jump), []string{"-W", net.JoinHostPort(last.host, "22"), "--", jump.host})
		args = append(args, "-o", "ProxyCommand="+strings.ReplaceAll(shell.Join(proxy), "%", "%%"))
	}
	return slices.Concat(args, []string{"--", last.host}, command), nil
}

// route returns the machine's own hop, and the one before it, which is zero if there is none.
func (c Cluster) route(m Machine) (last, jump hop) {
	switch {
	case m.Role == Bastion && c.BastionBalancer != "":
		return hop{c.BastionBalancer, m.User}, hop{}
	case m.Public != "":
		return hop{m.Public, m.User}, hop{}
	}
	if jumps := c.JumpHosts(); len(jumps) > 0 {
		jump = hop{jumps[0].Public, jumps[0].User}
	}
	return hop{m.Private, m.User}, jump
}

// plainWord matches a host or user name that neither ssh nor a shell can take for anything else.
var plainWord = regexp.MustCompile(`^\w[\w.-]*$`)

func (h hop) check() error {
	address, err := netip.ParseAddr(h.host)
	switch isAddress := err == nil && address.Zone() == ""; {
	case h.host == "":
		return errors.New("it has no address yet")
	case !isAddress && !plainWord.MatchString(h.host):
		return fmt.Errorf("%q is no address or host name", h.host)
	case h.user == "":
		return errors.New("its user is unknown; give --ssh-user")
	case !plainWord.MatchString(h.user):
		return fmt.Errorf("%q is no user name; give --ssh-user", h.user)
	}
	return nil
}

// inConfig escapes a path for double quotes in ssh_config(5), where % starts a token.
var inConfig = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%")

func (client Client) options(h hop) []string {
	args := []string{"-l", h.user}
	for _, option := range []string{
		`IdentityFile="` + inConfig.Replace(client.Key) + `"`, "IdentitiesOnly=yes",
		// Each machine makes its host key at boot, and addresses are reused, so there is no key to check against.
		// For the same reasons the machine gets no agent, and no connection is shared.
		"StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "ForwardAgent=no", "ControlPath=none",
		"LogLevel=ERROR", "ConnectTimeout=20",
	} {
		args = append(args, "-o", option)
	}
	return args
}
