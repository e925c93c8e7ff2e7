package test

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/isolate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/machines"
)

const (
	jobName     = "e2e-kops-aws-external-dns"
	clusterName = "e2e-" + jobName + "." + sandbox.DefaultZone
	region      = "eu-west-1"
	kopsMarker  = "https://storage.googleapis.com/k8s-staging-kops/kops/releases/markers/master/latest-ci-updown-green.txt"
	externalDNS = "--set=cluster.spec.externalDNS.provider=external-dns"
	jobImage    = "--image='099720109477/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-arm64-server-20260714'"
)

// prowJob is the job e2e-kops-aws-external-dns as Prow has it, with more flags for the deployer.
func prowJob(more ...string) []string {
	return slices.Concat([]string{
		"kubetest2", "kops", "-v", "2", "--up", "--down", "--cloud-provider=aws",
		"--create-args=" + jobImage + " --channel=alpha --networking=cilium " + externalDNS + " --dns=public",
		"--kops-version-marker=" + kopsMarker, "--kubernetes-version=https://dl.k8s.io/release/stable.txt", "--test=kops",
	}, more, []string{"--", "--test-args=-test.timeout=60m", "--test-package-marker=stable.txt", "--parallel=25"})
}

const smallArgs = "--create-args=--zones=" + region + "a --node-count=2 " + externalDNS

// small is a cheaper command line, for scenarios that are not about downloads or the settle time.
func small(more ...string) []string {
	return append([]string{
		"kubetest2", "kops", "--cloud-provider=aws", smallArgs, "--kops-binary-path=" + box.Kops(),
		"--kubernetes-version=1.34.3", "--ssh-user=ubuntu", "--validation-count=1",
	}, more...)
}

// unbooted is small for scenarios that are about the account alone. It goes with noBoot.
func unbooted(more ...string) []string {
	return small(append([]string{"--skip-gates=dns,api,nodes,workloads,kubelets,extensions,kops"}, more...)...)
}

// noBoot saves the time that an API server takes to start.
func noBoot(more ...fault.Name) sandbox.Config { return with(append(more, fault.APIDown)...) }

func with(faults ...fault.Name) sandbox.Config {
	config := sandbox.Config{Faults: &fault.Set{}}
	for _, name := range faults {
		config.Faults.Add(name, 0)
	}
	return config
}

// A world is a sandbox and a working directory.
type world struct {
	testing.TB
	*sandbox.Sandbox
	ctx  context.Context
	work string
}

func newWorld(tb testing.TB, config sandbox.Config) *world {
	config.Tools, config.Dir, config.Notices = box, tb.TempDir(), os.Stderr
	config.Path = append(config.Path, program(""))
	s, err := sandbox.Start(context.WithoutCancel(tb.Context()), config)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Close)
	s.Env = s.Env.Without(func(name string) bool {
		return strings.HasPrefix(name, "KOPS") || strings.HasPrefix(name, "KUBE") || strings.HasPrefix(name, "JOB_") ||
			slices.Contains([]string{"ARTIFACTS", "BUILD_ID", "PROW_JOB_ID", "PULL_NUMBER"}, name)
	}).With("JOB_NAME=" + jobName)
	return &world{TB: tb, Sandbox: s, ctx: tb.Context(), work: tb.TempDir()}
}

func (w *world) setenv(entries ...string) { w.Env = w.Env.With(entries...) }

func (w *world) home(parts ...string) string {
	return filepath.Join(append([]string{w.Env.Get("HOME")}, parts...)...)
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// A process is a command that runs in the world.
type process struct {
	w    *world
	cmd  *exec.Cmd
	done chan struct{}

	mu  sync.Mutex
	out bytes.Buffer
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out.Write(data)
}

func (p *process) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out.String()
}

var previewLine = regexp.MustCompile(`(?m)^(  [A-Z]\w+/.*|\s*\t.*|)\n`)

// brief is the output without kops' preview.
func (p *process) brief() string { return previewLine.ReplaceAllString(p.output(), "") }

func (w *world) start(args ...string) *process {
	w.Helper()
	p := &process{w: w, done: make(chan struct{})}
	p.cmd = exec.CommandContext(w.ctx, cmp.Or(w.Env.LookPath(args[0]), args[0]), args[1:]...)
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = w.work, w.Env, p, p
	p.cmd.WaitDelay = 5 * time.Second
	w.check(p.cmd.Start())
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait()
	}()
	w.Cleanup(func() {
		if w.Failed() {
			w.Logf("$ %s\n%s", strings.Join(args, " "), p.brief())
		}
	})
	return p
}

func (p *process) wait() int {
	<-p.done
	if strings.Contains(p.output(), "WARNING: DATA RACE") {
		p.w.Error("the race detector found a race")
	}
	status, _ := p.cmd.ProcessState.Sys().(syscall.WaitStatus)
	return isolate.ExitCode(status)
}

func (p *process) passes() *process {
	p.w.Helper()
	if code := p.wait(); code != 0 {
		p.w.Fatalf("exit %d, want 0", code)
	}
	return p
}

func (p *process) fails() *process {
	p.w.Helper()
	if p.wait() == 0 {
		p.w.Fatal("exit 0, want a failure")
	}
	return p
}

// says checks the output so far for each pattern.
func (p *process) says(patterns ...string) *process {
	p.w.Helper()
	p.w.matches("the output", p.output(), patterns...)
	return p
}

func (p *process) neverSays(pattern string) {
	p.w.Helper()
	if found := regexp.MustCompile(pattern).FindString(p.output()); found != "" {
		p.w.Errorf("the output has %q", found)
	}
}

// until waits for a condition, and fails if the process ends first.
func (p *process) until(what string, holds func() bool) *process {
	p.w.Helper()
	for ended := false; !holds(); _ = poll.Sleep(p.w.ctx, 10*time.Millisecond) {
		if ended {
			p.w.Fatalf("the process ended before %s", what)
		}
		select {
		case <-p.done:
			ended = true
		default:
		}
	}
	return p
}

func (p *process) await(pattern string) *process {
	p.w.Helper()
	wanted := regexp.MustCompile(pattern)
	return p.until("it said "+pattern, func() bool { return wanted.MatchString(p.output()) })
}

func (p *process) signal(signals ...os.Signal) *process {
	for _, s := range signals {
		_ = p.cmd.Process.Signal(s) // A scenario may race it to its end.
	}
	return p
}

// reached returns when a cluster last reached a stage, or the zero time.
func (w *world) reached(stage machines.Stage) (at time.Time) {
	for _, event := range w.Events() {
		if event.Stage == stage {
			at = event.At
		}
	}
	return at
}
