package driver

import (
	"context"
	"os"
	"sync"

	"k8s.io/klog/v2"
	"sigs.k8s.io/kubetest2/pkg/artifacts"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/report"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
)

// claimArtifacts points --artifacts at the folder of the call's cluster. It must run before the run
// is opened. If it cannot choose, the directory stays as given, and checkArtifacts reports one that cannot be written.
func (j *job) claimArtifacts(ctx context.Context) error {
	records := record.Open(j.fullEnv())
	request := report.FolderRequest{
		Dir: artifacts.BaseDir(), Fixed: j.isFolderFixed(),
		Cluster: j.selection.Name, Guessed: j.selection.Standing == run.JobDefault,
		IsLive: func(cluster string) bool { return records.Load(cluster).Cluster != "" },
	}
	wait := reportWait
	if j.Down && !j.Up {
		wait = briefWait // A disk that hangs must not hold up the deletion.
	}
	ctx, cancel := poll.Within(ctx, wait)
	defer cancel()
	taken := make(chan report.Folder, 1)
	err := poll.Detach(ctx, 0, func(ctx context.Context) error {
		claim, err := report.TakeFolder(ctx, request)
		taken <- claim
		return err
	})
	select {
	case j.folder = <-taken:
	default:
		j.folder.Path = artifacts.BaseDir()
	}
	if err != nil && j.folder.Note != "" {
		j.folder.Note += ", but not all of them: " + err.Error()
	} else if err != nil {
		klog.V(1).Infof("choosing the folder for the artifacts: %v", err)
	}
	return j.flags.Lookup("artifacts").Value.Set(j.folder.Path)
}

// isFolderFixed reports whether the caller expects this call's files in the artifacts directory itself.
func (j *job) isFolderFixed() bool {
	return j.artifactsGiven || j.fullEnv().Get("ARTIFACTS", "PROW_JOB_ID", "JOB_NAME") != ""
}

// startReporter opens the report. That of a new run replaces the earlier run's, so an Up whose name is a live
// cluster's writes to a folder of its own until it may replace that cluster.
func (e *execution) startReporter() {
	open := func(dir string) *report.Report {
		r := report.Open(dir, e.fullEnv(), e.state.Key(), e.Build || e.Up)
		r.Cases, r.OmitTest = junitCases(e.verbs()), e.SkipJUnit
		return r
	}
	own, aside := artifacts.BaseDir(), report.RefusedFolder(artifacts.BaseDir())
	if !e.Up || e.isFolderFixed() || !e.state.Stored.HasCluster() {
		e.reporter = newReporter(e.console.Trace, func() *report.Report { return open(own) })
		return
	}
	e.reporter = newReporter(e.console.Trace, func() *report.Report { return open(aside) })
	var once sync.Once
	e.state.OnClaim = func(ctx context.Context) {
		once.Do(func() {
			ctx, cancel := poll.Within(ctx, reportWait)
			defer cancel()
			warnIfStale(e.reporter.reopen(ctx, func() *report.Report {
				_ = os.RemoveAll(aside) // It holds only a report that the next write repeats.
				return open(own)
			}))
			e.reporter.writeLater(ctx)
		})
	}
}
