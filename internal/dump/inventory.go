package dump

import (
	"bytes"
	"cmp"
	"regexp"

	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// An inventoryFilter reads kops' dump as it is printed, in whole lines. It drops the cloud's raw resources,
// which would take hundreds of megabytes to parse for a large cluster.
type inventoryFilter struct {
	kept    bytes.Buffer
	keeping bool
	// keyUser is the first login in any ssh-keys metadata. afterKeys is set from that metadata's name until its value.
	keyUser   string
	afterKeys bool
}

var (
	topLevelKey = regexp.MustCompile(`^(\w+):`)
	// firstKey matches the line on which a value of the form USER:KEY begins, in any of YAML's styles.
	firstKey = regexp.MustCompile(`^\s*(?:value: ['"]?)?([\w.-]+): ?(?:ssh|ecdsa|sk)-`)
)

func (f *inventoryFilter) Write(lines []byte) (int, error) {
	for line := range bytes.Lines(lines) {
		if key := topLevelKey.FindSubmatch(line); key != nil {
			f.keeping = string(key[1]) == "instances" || string(key[1]) == "loadBalancers"
		}
		switch {
		case f.keeping:
			f.kept.Write(line)
		case f.keyUser != "":
		case bytes.Contains(line, []byte("- key: ")):
			f.afterKeys = bytes.HasSuffix(line, []byte(" ssh-keys\n"))
		case f.afterKeys:
			if user := firstKey.FindSubmatch(line); user != nil {
				f.keyUser = string(user[1])
			}
		}
	}
	return len(lines), nil
}

func (f *inventoryFilter) inventory() (kops.Inventory, error) {
	inventory, err := kops.ParseInventory(f.kept.Bytes())
	for i, instance := range inventory.Instances {
		inventory.Instances[i].KeyUser = cmp.Or(instance.KeyUser, f.keyUser)
	}
	return inventory, err
}
