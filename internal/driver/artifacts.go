package driver

import (
	"context"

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
	env := j.fullEnv()
	records := record.Open(env)
	request := report.FolderRequest{
		Dir: artifacts.BaseDir(), Fixed: j.artifactsGiven || env.Get("ARTIFACTS", "PROW_JOB_ID", "JOB_NAME") != "",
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
