package dump

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/kubetest2kops/kubetest2-kops/internal/login"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

func newNode(name, role, public string) node {
	return node{login.Machine{ID: name, Role: role, Public: public, Private: "in-" + name}, name}
}

// describeTargets gives each machine as DIR@ADDRESS[USERS]>BASTION.
func describeTargets(machines []Machine) string {
	var all []string
	for _, m := range machines {
		text := fmt.Sprint(m.Dir, "@", m.Address, m.Users)
		for _, bastion := range m.Bastions {
			text += ">" + bastion.Address
		}
		all = append(all, text)
	}
	return strings.Join(all, " ")
}

// kops never ends, and no time may pass.
func TestTargetsFromTheCloud(t *testing.T) {
	for name, c := range map[string]struct {
		nodes   []node
		running []login.Machine
		err     error
		want    string
	}{
		"one never joined, and one is gone": {
			nodes:   []node{newNode("a", "node", "out-a"), newNode("z", login.ControlPlane, "out-z"), newNode("deleted", "", "old")},
			running: []login.Machine{{ID: "zone/a"}, {ID: "zone/m", Public: "out-m", User: "core"}, {ID: "zone/z"}},
			want:    "z@out-z[ubuntu me] out-m@out-m[core ubuntu me] a@out-a[ubuntu me]",
		},
		"private, without an API server": {
			running: []login.Machine{{ID: "a", Private: "in-a"}, {ID: "b", Role: login.Bastion, Public: "out-b"}, {ID: "c", Role: login.ControlPlane, Private: "in-c"}},
			want:    "in-c@in-c[ubuntu me]>lb>out-b in-a@in-a[ubuntu me]>lb>out-b out-b@out-b[ubuntu me]",
		},
		"new roles": {
			nodes:   []node{newNode("a", "node", "out-a"), newNode("e", "etcd", "out-e")},
			running: []login.Machine{{ID: "a"}, {ID: "b", Public: "out-b"}, {ID: "e"}, {ID: "s", Role: "scheduler", Public: "out-s"}},
			want:    "e@out-e[ubuntu me] out-s@out-s[ubuntu me] out-b@out-b[ubuntu me] a@out-a[ubuntu me]",
		},
		"the listing fails": {nodes: []node{newNode("a", "node", "")}, err: errors.New("denied"), want: "a@in-a[ubuntu me]>lb"},
	} {
		synctest.Test(t, func(t *testing.T) {
			d := newDumper(t.Context(), Source{Cloud: fakeCloud{}, LocalUser: "me"})
			d.nodes = func() ([]node, error) { return c.nodes, nil }
			d.running = func() ([]login.Machine, error) { return c.running, c.err }
			began := time.Now()
			machines, err := d.targets(t.Context())
			got := describeTargets(machines)
			if got != c.want || !errors.Is(err, c.err) || time.Since(began) > 0 {
				t.Errorf("%s: after %s, got %s and %v, want %s", name, time.Since(began), got, err, c.want)
			}
		})
	}
}

func TestTargetsFromKops(t *testing.T) {
	public := []node{newNode("a", "", "out-a"), newNode("z", login.ControlPlane, "out-z")}
	for name, c := range map[string]struct {
		nodes []node
		// printed is kops' dump. If it is "", kops never ends.
		printed, want string
	}{
		"one never joined": {public, "instances: [{name: a}, {name: m, publicAddresses: [out-m], sshUser: core}, {name: z}]\n",
			"z@out-z[me ubuntu] out-m@out-m[me core ubuntu] a@out-a[me ubuntu]"},
		"kops hangs": {public, "", "z@out-z[me ubuntu] a@out-a[me ubuntu]"},
		"private, on a cloud without roles": {[]node{newNode("a", "", "")},
			"instances: [{name: a}, {name: bastions-1, publicAddresses: [out-b]}, {name: control-plane-1, privateAddresses: [in-c]}]\nloadBalancers: [{name: bastion-x, dnsName: lb}]\n",
			"in-c@in-c[me ubuntu]>lb>out-b a@in-a[me ubuntu]>lb>out-b out-b@out-b[me ubuntu]"},
		"a node with another name": {[]node{{login.Machine{ID: "7"}, "a"}}, "instances: [{name: '7', publicAddresses: [out-7]}, {name: '8', publicAddresses: [out-8]}]\n",
			"out-8@out-8[me ubuntu] out-7@out-7[me ubuntu]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			d := newDumper(t.Context(), Source{Nodes: kops.DumpOptions{SSHUser: "me"}})
			d.nodes = func() ([]node, error) { return c.nodes, nil }
			if c.printed != "" {
				var printed inventoryFilter
				fmt.Fprint(&printed, c.printed)
				d.inventory <- &printed
			}
			machines, err := d.targets(t.Context())
			got := describeTargets(machines)
			if got != c.want || err != nil {
				t.Errorf("%s: got %s and %v, want %s", name, got, err, c.want)
			}
		})
	}
}

func filterKeepsTheInventory(t *rapid.T) {
	type object = map[string]any
	name := rapid.StringMatching(`i-[0-9a-f]{4}`).Draw(t, "name")
	script := rapid.StringMatching(`(instances:|root: ssh-rsa A|\n|[ -~]){0,12}`).Draw(t, "script")
	printed, err := yaml.Marshal(object{
		"instances": []object{{"name": name}}, "loadBalancers": []object{{"name": "lb"}}, "vpc": object{"id": script},
		"resources": []object{{"metadata": object{"items": []object{{"key": "script", "value": script}}}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	var filter inventoryFilter
	fmt.Fprintf(&filter, "%s", printed)
	got, err := filter.inventory()
	if err != nil || len(got.Instances) != 1 || got.Instances[0].Name != name || len(got.LoadBalancers) != 1 || strings.Contains(filter.kept.String(), "metadata") {
		t.Fatalf("%s gave %+v, %v", printed, got, err)
	}
}

func TestInventoryFilter(t *testing.T) { rapid.Check(t, filterKeepsTheInventory) }

func FuzzInventoryFilter(f *testing.F) { f.Fuzz(rapid.MakeFuzz(filterKeepsTheInventory)) }
