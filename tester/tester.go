// Package tester runs Kubernetes' e2e suite, with Ginkgo, against a kOps cluster.
package tester

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/kubetest2kops/kubetest2-kops/internal/buildinfo"
	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
	"github.com/kubetest2kops/kubetest2-kops/internal/progress"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/testflags"
)

const program = "kubetest2-tester-kops"

// Main runs the tester's command line and returns its exit code: 1 if the
// tests failed or could not run, and 2 for a bad command line.
func Main(args []string, stdout, stderr io.Writer) int {
	options, flags, err := testflags.New()
	if err == nil {
		err = flagx.Parse(flags, args)
	}
	if err == nil {
		err = options.Check()
	}
	switch {
	case err != nil:
		fmt.Fprintln(stderr, "Error:", err)
		return 2
	case options.Help:
		fmt.Fprintf(stdout, "Usage: kubetest2 kops --test=kops -- [flags]\n\nTester flags:\n%s", flags.FlagUsages())
		return 0
	case options.Version:
		fmt.Fprintln(stdout, program, buildinfo.Version())
		return 0
	}

	options.Env = environ.Env(os.Environ()).Complete(options.Env)
	env := environ.Env(os.Environ()).With(options.Env...)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	console := progress.Open(ctx, stdout, stderr, env)
	err = withSecrets(step.WithTrace(ctx, console.Trace), env, func(ctx context.Context) error { return run(ctx, options, env, console) })
	console.Close()
	if err != nil {
		redactor := redact.New(env)
		if dir := env.Get("KUBETEST2_RUN_DIR"); env.Get("KUBETEST2_RUN_ID") != "" && dir != "" {
			failure.Save(dir, failure.Mask(failure.In(err), redactor.String))
		}
		fmt.Fprintln(stderr, "Error:", redactor.String(err.Error()))
		return 1
	}
	return 0
}
