package dump

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/kubetest2kops/kubetest2-kops/internal/login"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

func TestTargets(t *testing.T) {
	newNode := func(name, role, public string) node {
		return node{login.Machine{ID: name, Role: role, Public: public, Private: "in-" + name}, name}
	}
	public := []node{newNode("a", "", "out-a"), newNode("z", login.ControlPlane, "out-z")}
	for name, c := range map[string]struct {
		nodes   []node
		running []string
		// printed is kops' dump. If it is "", kops never ends.
		printed, want string
	}{
		"all have joined": {append(public, newNode("deleted", "", "old")), []string{"zone/a", "zone/z"}, "", "z@out-z[me ubuntu] a@out-a[me ubuntu]"},
		"one never joined": {public, []string{"a", "m", "z"}, "instances: [{name: a}, {name: m, publicAddresses: [out-m], sshUser: core}, {name: z}]\n",
			"z@out-z[me ubuntu] out-m@out-m[me core ubuntu] a@out-a[me ubuntu]"},
		"kops hangs": {public, []string{"a", "m", "z"}, "", "z@out-z[me ubuntu] a@out-a[me ubuntu]"},
		"private, on a cloud without roles": {[]node{newNode("a", "", "")}, nil,
			"instances: [{name: a}, {name: bastions-1, publicAddresses: [out-b]}, {name: control-plane-1, privateAddresses: [in-c]}]\nloadBalancers: [{name: bastion-x, dnsName: lb}]\n",
			"in-c@in-c[me ubuntu]>lb>out-b a@in-a[me ubuntu]>lb>out-b out-b@out-b[me ubuntu]"},
		"a node with another name": {[]node{{login.Machine{ID: "7"}, "a"}}, nil, "instances: [{name: '7', publicAddresses: [out-7]}, {name: '8', publicAddresses: [out-8]}]\n",
			"out-8@out-8[me ubuntu] out-7@out-7[me ubuntu]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			d := newDumper(t.Context(), Source{Cloud: fakeCloud{}, Nodes: kops.DumpOptions{SSHUser: "me"}})
			d.nodes, d.running = func() ([]node, error) { return c.nodes, nil }, func() ([]string, error) { return c.running, nil }
			if c.printed != "" {
				var printed inventoryFilter
				fmt.Fprint(&printed, c.printed)
				d.inventory <- &printed
			}
			var got []string
			for m := range d.targets(t.Context()) {
				text := fmt.Sprint(m.Dir, "@", m.Address, m.Users)
				for _, bastion := range m.Bastions {
					text += ">" + bastion.Address
				}
				got = append(got, text)
			}
			if got := strings.Join(got, " "); got != c.want {
				t.Errorf("%s: got %s, want %s", name, got, c.want)
			}
		})
	}
}

func TestOnlyTheControlPlaneStartsBeforeAMissingMachineIsKnown(t *testing.T) {
	nodes := []node{{login.Machine{Public: "a"}, "a"}, {login.Machine{Public: "z", Role: login.ControlPlane}, "z"}}
	if early, complete := earlyTargets(nodes, []string{"a", "z"}, "me"); !complete || len(early) != 2 {
		t.Errorf("got %v", early)
	}
	if early, complete := earlyTargets(nodes, []string{"a", "m", "z"}, "me"); complete || len(early) != 1 || early[0].Rank != ControlPlane {
		t.Errorf("got %v", early)
	}
}

func filterKeepsTheInventory(t *rapid.T) {
	type object = map[string]any
	user, name := rapid.StringMatching(`[a-z][a-z0-9-]{0,8}`).Draw(t, "user"), rapid.StringMatching(`i-[0-9a-f]{4}`).Draw(t, "name")
	keys := strings.Join(slices.Repeat([]string{user + ": ssh-rsa AAAA"}, rapid.IntRange(1, 2).Draw(t, "keys")), "\n")
	script := rapid.StringMatching(`(instances:|root: ssh-rsa A|\n|[ -~]){0,12}`).Draw(t, "script")
	printed, err := yaml.Marshal(object{
		"instances": []object{{"name": name}}, "loadBalancers": []object{{"name": "lb"}}, "vpc": object{"id": script},
		"resources": []object{{"metadata": object{"items": []object{{"key": "script", "value": script}, {"key": "ssh-keys", "value": keys}}}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	var filter inventoryFilter
	fmt.Fprintf(&filter, "%s", printed)
	got, err := filter.inventory()
	if err != nil || len(got.Instances) != 1 || got.Instances[0].Name != name || got.Instances[0].KeyUser != user || len(got.LoadBalancers) != 1 || strings.Contains(filter.kept.String(), "metadata") {
		t.Fatalf("%s gave %+v, %v", printed, got, err)
	}
}

func TestInventoryFilter(t *testing.T) { rapid.Check(t, filterKeepsTheInventory) }

func FuzzInventoryFilter(f *testing.F) { f.Fuzz(rapid.MakeFuzz(filterKeepsTheInventory)) }
