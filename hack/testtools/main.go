// Command testtools installs the pinned tools that the project's tests and checks use, and prints the linters' directory.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

func main() {
	long := flag.Bool("long", false, "add what only the long scenarios need")
	flag.Parse()
	toolCache := tools.Default(os.Environ())
	toolCache.Terraform, toolCache.OlderKubernetes, toolCache.Development = *long, true, true
	toolCache.RealNodes = *long
	// A tools.Cache installs either the small suite or Kubernetes' e2e.test, and the long scenarios need both.
	for _, toolCache.Conformance = range []bool{false, *long} {
		if err := toolCache.Install(context.Background(), os.Stderr); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
	fmt.Println(toolCache.Linters())
}
