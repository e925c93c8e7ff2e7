// Command kops-sandbox runs a command against a local emulation of AWS.
package main

import (
	"os"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr))
}
