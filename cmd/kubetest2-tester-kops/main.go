// Command kubetest2-tester-kops runs Kubernetes' e2e suite against a kOps cluster.
package main

import (
	"os"

	"github.com/kubetest2kops/kubetest2-kops/tester"
)

func main() {
	os.Exit(tester.Main(os.Args[1:], os.Stdout, os.Stderr))
}
