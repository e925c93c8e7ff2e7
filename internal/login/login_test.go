package login

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

func TestFind(t *testing.T) {
	c := NewCluster(kops.Inventory{Instances: []kops.Instance{
		{Name: "i-4", Roles: []string{""}},
		{Name: "i-3"},
		{Name: "i-2", Roles: []string{"master"}},
		{Name: "i-1", Roles: []string{"control-plane"}}, // It has left its group.
	}}, []ready.MachineGroup{
		{Name: "cp-a", Instances: []string{"i-2"}},
		{Name: "nodes-a", Worker: true, Instances: []string{"i-4", "i-3"}},
	})
	for name, want := range map[string]string{"control-plane": "i-2", "i-1": "i-1", "nodes-a": "i-3", "node": "i-3", "i-4": "i-4", "bastion": "", "": ""} {
		if m, found := c.Find(name); m.ID != want || found != (want != "") {
			t.Errorf("Find(%q) = %q, %t; want %q", name, m.ID, found, want)
		}
	}
}

func TestRoutes(t *testing.T) {
	private := Machine{ID: "n", Role: worker, User: "ubuntu", Private: "10.0.0.3"}
	controlPlane := Machine{ID: "c", Role: ControlPlane, User: "ubuntu", Public: "192.0.2.1", Private: "10.0.0.1"}
	jump := Machine{ID: "b", Role: Bastion, User: "admin", Public: "192.0.2.2"}
	for name, c := range map[string]struct {
		cluster    Cluster
		to         Machine
		user, want string
	}{
		"public":                {Cluster{Machines: []Machine{jump}}, controlPlane, "", `^-l ubuntu .*=20 -- 192.0.2.1 -v$`},
		"no way round":          {Cluster{}, private, "", `=20 -- 10.0.0.3 -v$`},
		"through control plane": {Cluster{Machines: []Machine{controlPlane}}, private, "", `-W 10.0.0.3:22 -- 192.0.2.1 -- 10.0.0.3 -v$`},
		"through bastion":       {Cluster{Machines: []Machine{controlPlane, jump}}, private, "ubuntu", `^-l ubuntu .*ProxyCommand=ssh -l admin .* -- 192.0.2.2 -- `},
		"through balancer":      {Cluster{[]Machine{jump}, "lb.example"}, private, "me", `^-l me .*ProxyCommand=ssh -l me .* -- lb.example -- `},
		"bastion itself":        {Cluster{[]Machine{jump}, "lb.example"}, jump, "", `=20 -- lb.example -v$`},
		"IPv6":                  {Cluster{Machines: []Machine{jump}}, Machine{User: "u", Private: "2001:db8::1"}, "", `-W '\[2001:db8::1\]:22'`},
		"key":                   {Cluster{Machines: []Machine{jump}}, private, "", `-o IdentityFile="/my keys/%%d" .*-o 'IdentityFile="/my keys/%%%%d"'`},
	} {
		args, err := Client{Program: "ssh", Key: "/my keys/%d", User: c.user}.Args(c.cluster, c.to, []string{"-v"})
		if line := strings.Join(args, " "); err != nil || !regexp.MustCompile(c.want).MatchString(line) || !slices.Contains(args, "UserKnownHostsFile=/dev/null") {
			t.Errorf("%s: got %s, %v; want %s", name, line, err, c.want)
		}
	}
}

func TestOnlyPlainNamesReachSSH(t *testing.T) {
	for _, bad := range []string{"-v", "a b", "a;b", "%h", "a\n", "fe80::1%a b", ""} {
		for place, c := range map[string]Cluster{
			"host":         {Machines: []Machine{{User: "u", Public: bad}}},
			"user":         {Machines: []Machine{{User: bad, Public: "192.0.2.1"}}},
			"private host": {[]Machine{{User: "u", Private: bad}}, "lb.example"},
			"balancer":     {[]Machine{{User: "u", Private: "10.0.0.1"}}, bad},
			"bastion user": {[]Machine{{User: "u", Private: "10.0.0.1"}, {Role: Bastion, User: bad}}, "lb.example"},
		} {
			optional := bad == "" && (place == "balancer" || place == "bastion user")
			if args, err := (Client{}).Args(c, c.Machines[0], nil); err == nil && !optional {
				t.Errorf("%q as the %s gave %q", bad, place, args)
			}
		}
	}
}
