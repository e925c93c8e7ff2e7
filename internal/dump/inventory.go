package dump

import (
	"bytes"
	"regexp"

	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// An inventoryFilter reads kops' dump as it is printed, in whole lines. It drops the cloud's raw resources,
// which would take hundreds of megabytes to parse for a large cluster.
type inventoryFilter struct {
	kept    bytes.Buffer
	keeping bool
}

var topLevelKey = regexp.MustCompile(`^(\w+):`)

func (f *inventoryFilter) Write(lines []byte) (int, error) {
	for line := range bytes.Lines(lines) {
		key := topLevelKey.FindSubmatch(line)
		if key != nil {
			f.keeping = string(key[1]) == "instances" || string(key[1]) == "loadBalancers"
		}
		if f.keeping {
			f.kept.Write(line)
		}
	}
	return len(lines), nil
}

func (f *inventoryFilter) inventory() (kops.Inventory, error) {
	return kops.ParseInventory(f.kept.Bytes())
}
