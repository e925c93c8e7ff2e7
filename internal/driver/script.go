package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/artifacts"
	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/progress"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/script"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// A Script is a job that makes its own calls of the deployer.
type Script struct {
	Command []string
	// Keep leaves the clusters that the script has not deleted.
	Keep bool
	// Artifacts is "" for the deployer's default.
	Artifacts string
	// GracePeriod and Deadline are those of the deployer's flags, or nil for their defaults.
	GracePeriod, Deadline *time.Duration
}

// A wrapper is a Script that is running.
type wrapper struct {
	Script
	// env is the script's.
	env environ.Env
	// deployer is the path of our own program.
	deployer string
	console  *progress.Console
	shutdown *shutdown
	server   *script.Server
	children proc.Children
	tail     script.Tail
	made     madeClusters
	reports  artifacts.Queue
	// stopped is when the shutdown began, or nil.
	stopped atomic.Pointer[time.Time]
}

// Run runs the script, reports its result, and deletes what it has left. It returns the script's exit code, or a
// failure's if the script passed and the rest did not. An error means that the script has not run.
func (s Script) Run(stdout, stderr io.Writer) (int, error) {
	limits, err := s.schedule()
	if err != nil {
		return 0, err
	}
	// The path of a socket has room for about 100 bytes, which TMPDIR may use up.
	dir, err := os.MkdirTemp("/tmp", "kops-e2e-run-")
	if err != nil {
		return 0, fmt.Errorf("making the run's directory: %w", err)
	}
	defer os.RemoveAll(dir)
	w := &wrapper{Script: s}
	if err := w.prepare(dir); err != nil {
		return 0, err
	}
	untilShutdown, begin := context.WithCancel(context.Background())
	defer begin()
	// The calls draw no live list either, since their output is not the terminal.
	w.console = progress.Open(untilShutdown, stdout, stderr, w.env.With("TERM=dumb"))
	defer w.console.Close()
	w.shutdown = newShutdown(step.WithTrace(context.Background(), w.console.Trace), limits.grace)
	defer w.shutdown.watch(progress.IsTerminal(stderr))()
	context.AfterFunc(w.shutdown.work, func() {
		w.stopped.Store(new(time.Now()))
		begin()
	})
	if limits.cause != nil {
		defer w.shutdown.beginAfter(limits.work, limits.cause)()
	}
	w.server, err = script.Listen(context.Background(), w.env.Get(script.Variable), w.greet, func() { w.clusters() })
	if err != nil {
		return 0, err
	}
	defer w.server.Close()
	w.tail.IsOwn = w.server.IsIdle
	return w.run(), nil
}

func (s Script) schedule() (schedule, error) {
	o := options{Down: !s.Keep, GracePeriod: defaultGrace, env: os.Environ(), graceGiven: s.GracePeriod != nil, deadlineGiven: s.Deadline != nil}
	if o.graceGiven {
		o.GracePeriod = *s.GracePeriod
	}
	if o.deadlineGiven {
		o.Deadline = *s.Deadline
	}
	return o.schedule(time.Now()), o.checkLimits()
}

// programs are those that a release has for a job.
var programs = []string{deployerProgram, "kubetest2", "kubetest2-tester-kops", "kubetest2-tester-exec", "kops-e2e"}

const deployerProgram = "kubetest2-kops"

// prepare makes the script's environment. It gets copies of our programs, since it may install others in their place.
func (w *wrapper) prepare(dir string) error {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return fmt.Errorf("finding our programs: %w", err)
	}
	for _, name := range programs {
		path := filepath.Join(filepath.Dir(self), name)
		_, err := os.Stat(path)
		if err != nil && name == deployerProgram {
			return fmt.Errorf("install %s beside kops-e2e: %w", name, err)
		}
		if err != nil {
			continue
		}
		if err := safefile.Link(path, filepath.Join(dir, name)); err != nil {
			return fmt.Errorf("putting %s on PATH: %w", name, err)
		}
	}
	w.deployer = filepath.Join(dir, deployerProgram)
	env := environ.Env(os.Environ())
	if env.Get(script.Variable) != "" {
		return errors.New("another kops-e2e run wraps this one: leave one out")
	}
	w.Artifacts = env.Path(cmp.Or(w.Artifacts, env.Get("ARTIFACTS"), "_artifacts"))
	w.env = env.With(script.Variable+"="+filepath.Join(dir, "socket"), "ARTIFACTS="+w.Artifacts, "PATH="+dir+string(filepath.ListSeparator)+env.Get("PATH"))
	if err := os.MkdirAll(w.Artifacts, 0o755); err != nil {
		return fmt.Errorf("--artifacts: name a directory that can be written: %w", err)
	}
	return nil
}

// greet takes note of a call that has begun.
func (w *wrapper) greet(call script.Call) script.Reply {
	redact.AddEnv(call.Environ)
	if !call.OnlyDeletes { // A script's exit trap calls Down after its last words.
		w.tail.Reset()
	}
	stopped := w.stopped.Load()
	if stopped == nil {
		return script.Reply{}
	}
	return script.Reply{Stopped: context.Cause(w.shutdown.work).Error(), Grace: w.shutdown.grace, Elapsed: time.Since(*stopped)}
}

func (w *wrapper) run() int {
	var code int
	files := &artifacts.Dir{Path: w.Artifacts, HasReport: true}
	files.BeginMasking(w.env, filepath.Dir(w.deployer))
	stopRenewing := w.keepRenewing()
	err := step.Do(w.shutdown.cleanup, step.ScriptVerb, func(ctx context.Context) (err error) {
		code, err = w.runScript(ctx)
		return err
	})
	stopRenewing()
	if warning := w.warning(err); warning != "" {
		klog.Warning(warning)
		step.SetMetadata(w.shutdown.cleanup, "script-warning", warning)
	}
	// Prow may kill the job before the deletion ends.
	w.writeReport(briefWait)
	err = errors.Join(err, w.cleanUp())
	conclusion := w.writeReport(reportWait)
	closing, cancel := w.shutdown.closing()
	defer cancel()
	files.FinishMasking(closing)
	if err != nil {
		headline, _, _ := strings.Cut(err.Error(), "\n")
		fmt.Fprintf(w.console.Log, "\nError: %s\n%s", redact.New(w.env).String(headline), conclusion)
	}
	switch number := w.shutdown.signal.Load(); {
	case number != 0:
		return 128 + int(number)
	case code == 0 && err != nil:
		return exitFailed
	}
	return code
}

// warning says what the script's result, which is err, may hide. It is "" if there is nothing.
func (w *wrapper) warning(err error) string {
	calls := w.server.Calls()
	if len(calls) == 0 {
		return "the script made no call of this deployer that got past its flags, so nothing was cleaned up; if it ran another kubetest2-kops, see docs/migration.md"
	}
	if err == nil && slices.ContainsFunc(calls, func(call script.Call) bool { return call.Conclusion != "" }) {
		return "the script has passed over a call that failed, which junit_runner.xml shows"
	}
	return ""
}

// runScript returns when the script and all of its calls have ended.
func (w *wrapper) runScript(ctx context.Context) (code int, err error) {
	if cause := context.Cause(w.shutdown.work); cause != nil {
		return exitFailed, cause
	}
	defer w.children.End()
	running, kill := context.WithCancel(ctx)
	defer kill()
	defer context.AfterFunc(w.shutdown.work, func() {
		w.children.Signal(syscall.SIGTERM)
		w.children.Signal(syscall.SIGCONT)
		w.server.Signal(syscall.SIGTERM)
		// A trap may call Down, which needs the grace period. What else it does must leave time for that.
		_ = w.server.AwaitIdle(running, w.shutdown.grace/10)
		kill()
	})()
	// The script is in the background. It inherits this, so that a prompt on the terminal fails and does not stop it.
	signal.Ignore(syscall.SIGTTIN, syscall.SIGTTOU)
	command := proc.Command{Path: w.Command[0], Args: w.Command[1:], Base: w.env, Children: &w.children}
	var leftCall bool
	command.AfterExit = func() {
		const exitTime = 200 * time.Millisecond // A call that was killed is still counted for a moment.
		waiting, cancel := poll.Within(ctx, exitTime)
		defer cancel()
		leftCall = w.server.AwaitIdle(waiting, 0) != nil
		w.server.Signal(syscall.SIGTERM)
		_ = w.server.AwaitIdle(ctx, 0) // When the grace period is over, they are killed.
	}
	if !progress.IsTerminal(os.Stdin) {
		command.Stdin = os.Stdin
	}
	stdout, stderr := step.Output(ctx)
	command.Stdout, command.Stderr = io.MultiWriter(&w.tail, stdout), io.MultiWriter(&w.tail, stderr)
	err = command.Run(running)
	// A script that was stopped has failed, even if it exited 0.
	if cause := context.Cause(w.shutdown.work); cause != nil {
		return exitFailed, cause
	}
	if err == nil && leftCall {
		const how = "ended while a call of the deployer was running, and that was stopped"
		return exitFailed, failure.Cause{Rule: failure.ScriptFailed, Key: how}.Errorf("the script " + how)
	}
	failed, ok := errors.AsType[*proc.Error](err)
	if !ok {
		return 0, err
	}
	how := howItEnded(w.Command[0], failed)
	lines := slices.Concat([]string{"the script " + how}, w.lastConclusion(), w.tail.End())
	return proc.ShellCode(err), failure.Cause{Rule: failure.ScriptFailed, Key: how}.Errorf("%s", strings.Join(lines, "\n"))
}

// lastConclusion returns that of the last call before any exit trap, if it has failed. Its report may be in another cluster's folder.
func (w *wrapper) lastConclusion() []string {
	for _, call := range slices.Backward(w.server.Calls()) {
		_, cause, hasFailed := strings.Cut(call.Conclusion, "\nCause: ")
		switch {
		case call.OnlyDeletes:
		case hasFailed:
			return []string{"Cause: " + cause}
		default:
			return nil
		}
	}
	return nil
}
