// Command kops-e2e works with this machine's clusters, resolves versions, cleans accounts, explains failures and compares runs.
package main

import (
	"os"

	"github.com/kubetest2kops/kubetest2-kops/internal/kopse2e"
)

func main() {
	os.Exit(kopse2e.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
