package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/isolate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

// runInside starts the sandbox, runs the command, and reports on the account.
func runInside(ctx context.Context, o *options, stderr io.Writer) (int, error) {
	// A signal during start-up aborts the sandbox. Later signals go to the command, and
	// the sandbox must keep running while the command cleans up.
	interrupted, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	dir, err := os.MkdirTemp("", "kops-sandbox-")
	if err != nil {
		return 0, fmt.Errorf("making the sandbox's directory: %w", err)
	}
	if o.keep {
		defer fmt.Fprintln(stderr, "sandbox: kept", dir)
	} else {
		defer os.RemoveAll(dir)
	}
	o.config.Dir, o.config.Notices = dir, stderr
	sb, err := sandbox.Start(ctx, o.config)
	if err != nil {
		return 0, err
	}
	defer sb.Close()
	if interrupted.Err() != nil {
		return 0, context.Cause(interrupted)
	}
	kubernetes := tools.KubernetesVersion
	if o.config.Tools.OlderKubernetes {
		kubernetes = tools.OlderKubernetesVersion + " or " + kubernetes
	}
	simulated := "clouds and machines"
	if o.config.Tools.RealNodes {
		simulated = "clouds"
	}
	fmt.Fprintf(stderr, "sandbox: the %s are simulated; kops %s and Kubernetes %s stand in for any version, and any machine image exists\n",
		simulated, tools.KopsVersion, kubernetes)

	if isShell(o.command) {
		suggest(stderr, o.config.Google != nil)
	}
	code, err := runCommand(sb, o.command)
	if err != nil {
		return exitNotFound, err
	}
	for _, rule := range sb.Faults.Unused() {
		fmt.Fprintf(stderr, "sandbox: the fault %s matched no call; check its spelling and its options\n", rule)
	}
	left, lost, err := sb.Changes(ctx)
	if err != nil {
		return 0, err
	}
	list(stderr, "deleted, and not the command's", lost)
	list(stderr, "left in the account", left)
	if len(left) == 0 {
		fmt.Fprintln(stderr, "sandbox: nothing is left in the account")
	}
	if o.strict && code == 0 && len(left)+len(lost) > 0 {
		return exitLeftovers, nil
	}
	return code, nil
}

func runCommand(sb *sandbox.Sandbox, command []string) (int, error) {
	path := command[0]
	if !strings.Contains(path, "/") {
		if path = sb.Env.LookPath(path); path == "" {
			return 0, fmt.Errorf("%s is neither on PATH nor beside kops-sandbox", command[0])
		}
	}
	child, err := os.StartProcess(path, command, &os.ProcAttr{Env: sb.Env, Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
	if err != nil {
		return 0, err
	}
	defer isolate.Forward(child)()
	state, err := child.Wait()
	if err != nil {
		return 0, err
	}
	status, _ := state.Sys().(syscall.WaitStatus)
	return isolate.ExitCode(status), nil
}

func list(w io.Writer, title string, resources []emulated.Resource) {
	if len(resources) > 0 {
		fmt.Fprintf(w, "sandbox: %d %s:\n", len(resources), title)
	}
	for _, r := range resources {
		fmt.Fprintln(w, " ", r)
	}
}
