// Command stock runs the deployer under kubetest2's own lifecycle, for the scenarios. That
// lifecycle never calls IsUp, so "stock is-up FLAGS" calls it.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/pflag"
	"sigs.k8s.io/kubetest2/pkg/app"
	"sigs.k8s.io/kubetest2/pkg/types"

	"github.com/kubetest2kops/kubetest2-kops/deployer"
)

// asking is a deployer that only calls IsUp.
type asking struct{ types.Deployer }

func (a asking) Init() error { //nolint:unparam // kubetest2 sets the signature.
	up, err := a.IsUp()
	fmt.Printf("up: %t, %v\n", up, err)
	return nil
}

func main() {
	if len(os.Args) < 2 || os.Args[1] != "is-up" {
		app.Main(deployer.Name, deployer.New)
		return
	}
	app.Main(deployer.Name, func(options types.Options) (types.Deployer, *pflag.FlagSet) {
		d, flags := deployer.New(options)
		return asking{d}, flags
	})
}
