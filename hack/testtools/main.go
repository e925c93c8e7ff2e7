// Command testtools installs every pinned tool that the project's tests and checks use, and prints the linters' directory.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

func main() {
	toolCache := tools.Default(os.Environ())
	toolCache.Terraform, toolCache.OlderKubernetes, toolCache.Development = true, true, true
	// A tools.Cache installs either the small suite or Kubernetes' e2e.test, and the scenarios need both.
	for _, toolCache.Conformance = range []bool{false, true} {
		if err := toolCache.Install(context.Background(), os.Stderr); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
	fmt.Println(toolCache.Linters())
}
