package driver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/report"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/script"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// cleanUp deletes the clusters that are left, all at once, and gives back a project that was leased only for a build.
func (w *wrapper) cleanUp() error {
	clusters := w.clusters()
	if w.Keep {
		for _, c := range clusters {
			klog.Infof("--keep leaves the cluster %s running, until: kops-e2e down %[1]s", c.Cluster)
		}
		return nil
	}
	defer w.children.End()
	defer context.AfterFunc(w.shutdown.work, func() { w.server.Signal(syscall.SIGTERM) })()
	errs := make([]error, len(clusters))
	var deletions sync.WaitGroup
	for i, c := range clusters {
		deletions.Go(func() { errs[i] = w.down(c) })
	}
	deletions.Wait()
	for _, call := range w.server.Calls() {
		if call.Builds {
			errs = append(errs, releaseBuild(w.shutdown.cleanup, call))
		}
	}
	return errors.Join(errs...)
}

// down runs the deployer as the script's Up did, since only that had the script's credentials.
func (w *wrapper) down(c madeCluster) error {
	klog.Infof("deleting the cluster %s, which the script has left", c.Cluster)
	if c.isLost {
		var err error
		c, err = w.restore(w.shutdown.cleanup, c)
		if err != nil {
			return err
		}
	}
	args := []string{"--down", "--cloud-provider=" + c.Cloud, "--cluster-name=" + c.Cluster, "--artifacts=" + report.DirOf(c.up.Artifacts)}
	command := proc.Command{Path: w.deployer, Args: append(args, c.up.DownFlags...), Base: c.up.Environ, Children: &w.children}
	if info, err := os.Stat(c.up.Dir); err == nil && info.IsDir() { // A path among the variables may be relative.
		command.Dir = c.up.Dir
	}
	command.Stdout, command.Stderr = step.Output(w.shutdown.cleanup)
	isLeft := func() bool { return record.Open(c.up.Environ).Load(c.Cluster).RunInfo.Run == c.RunInfo.Run }
	// A Down that we hurry exits as if interrupted, whatever it has done. One that had only begun is killed.
	const hurried = 128 + int(syscall.SIGTERM)
	err := command.Run(w.shutdown.cleanup)
	if err != nil && proc.ShellCode(err) == hurried && isLeft() {
		err = command.Run(w.shutdown.cleanup)
	}
	if err != nil && (proc.ShellCode(err) != hurried || isLeft()) {
		return fmt.Errorf("the Down of %s has failed", c.Cluster)
	}
	return nil
}

// adopt gives this process a call's environment, in which the clouds' SDKs look for credentials.
func adopt(call script.Call) error {
	os.Clearenv()
	return run.Setenv(call.Environ)
}

func releaseBuild(ctx context.Context, call script.Call) error {
	if record.Open(call.Environ).Reservations(record.KeyOf(call.Environ)).IsEmpty() {
		return nil
	}
	if err := adopt(call); err != nil {
		return err
	}
	in := plan.Invocation{Options: plan.DefaultOptions(), Environ: call.Environ, Now: time.Now()}
	in.CloudProvider, in.ClusterName = call.Cloud, call.Cluster
	s, err := run.Open(in, run.Select(in))
	if err != nil {
		return err
	}
	s.Failed = true // No Up will use the build.
	return run.Release(ctx, s)
}

// writeReport adds the script to the report of the last call. It returns the conclusion of a run that has failed, or "".
func (w *wrapper) writeReport(wait time.Duration) (conclusion string) {
	last := script.Call{Environ: w.env, Artifacts: w.Artifacts}
	if calls := w.server.Calls(); len(calls) > 0 {
		last = calls[len(calls)-1]
	}
	ctx, cancel := w.shutdown.closing()
	defer cancel()
	ctx, cancel = poll.Within(ctx, wait)
	defer cancel()
	concluded := make(chan string, 1)
	err := w.reports.Do(ctx, func() error {
		r := report.Open(report.DirOf(last.Artifacts), last.Environ, record.KeyOf(last.Environ), false)
		r.Cases, r.OmitTest = junitCases((&execution{job: &job{options: &options{}}}).verbs()), last.OmitTest
		defer func() { concluded <- r.Conclusion() }()
		return r.Write(ctx, w.console.Trace)
	})
	warnIfStale(err)
	select {
	case conclusion = <-concluded:
	default:
	}
	return conclusion
}
