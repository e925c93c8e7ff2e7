// Command testtools installs every pinned tool that the project's tests and checks use, and prints the linter's path.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

func main() {
	box := tools.Default(os.Environ())
	box.Terraform, box.Development = true, true
	if err := box.Install(context.Background(), os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(box.Linter())
}
