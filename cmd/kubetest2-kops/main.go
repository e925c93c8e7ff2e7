// Command kubetest2-kops is the kubetest2 deployer for kOps.
package main

import (
	"os"

	"github.com/kubetest2kops/kubetest2-kops/internal/driver"
)

func main() {
	os.Exit(driver.Main(os.Args[1:], os.Stdout, os.Stderr))
}
