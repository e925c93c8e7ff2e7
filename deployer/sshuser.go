package deployer

import (
	"context"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// A loginAdder is a cloud on which kops may give the SSH key to a user that the machines cannot create.
type loginAdder interface {
	// AddLogin gives the key to another user on each such machine. It returns that user, or "" if it changed no machine.
	AddLogin(ctx context.Context, cluster cloud.Cluster) (user string, err error)
}

// addLogin records the added user in a call with Up, unless the job names one.
func addLogin(ctx context.Context, s *run.State, limit time.Duration) error {
	adder, ok := s.Plan.Cloud.(loginAdder)
	if !ok {
		return nil
	}
	ctx, cancel := poll.Within(ctx, limit)
	defer cancel()
	user, err := adder.AddLogin(ctx, s.Cluster())
	if err != nil || user == "" || !s.Plan.Up || s.Plan.GivenSSHUser != "" {
		return err
	}
	s.Update(func(rec *record.Record) { rec.SSHUser = user })
	return s.Save(ctx)
}

// addLoginForDump is for machines that Up has not seen ready. It changes only those of the run's own cluster.
func addLoginForDump(ctx context.Context, s *run.State) {
	if s.Standing != run.OwnRun || ctx.Err() != nil {
		return
	}
	err := addLogin(ctx, s, 30*time.Second)
	if err != nil {
		klog.Warningf("the dump may not be able to log in: %s", step.OneLine(err.Error()))
	}
}

// checkSSHUser runs once the machines are up, which kops may have needed to name their user. It only warns.
func (u *up) checkSSHUser(ctx context.Context) error {
	err := addLogin(ctx, u.s, 5*time.Minute)
	if err == nil && u.s.Record().SSHUser == "" {
		return u.findSSHUser(ctx)
	}
	if ctx.Err() != nil {
		return err
	}
	return step.Warn(err)
}
