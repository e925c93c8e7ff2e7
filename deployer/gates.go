package deployer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// passLimit bounds one pass over the gates.
const passLimit = 2 * time.Minute

// AskGates runs the readiness gates on the run's cluster. Its results are those of ready.Run.
func AskGates(ctx context.Context, s *run.State, options ready.Options) ([]ready.Answer, error) {
	if options.Limit == 0 {
		ctx, cancel := poll.Within(ctx, passLimit)
		defer cancel()
		cluster, err := readCluster(ctx, s)
		if err != nil {
			return nil, err
		}
		return ready.Run(ctx, cluster, options)
	}
	var cluster ready.Cluster
	// A cluster that is waited for exists, so a failure to read its spec is transient.
	err := poll.For(ctx, time.Minute, 2*time.Second, func(ctx context.Context) (err error) {
		cluster, err = readCluster(ctx, s)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.Spec, s.Groups = cluster.Spec, cluster.Groups
	return ready.Run(ctx, cluster, options)
}

// checkGates is AskGates for a caller that needs only the error.
func checkGates(ctx context.Context, s *run.State, options ready.Options) error {
	_, err := AskGates(ctx, s, options)
	return err
}

func isWaiting(err error) bool {
	_, waiting := errors.AsType[*ready.Waiting](err)
	return waiting
}

// readCluster gathers what the gates need.
func readCluster(ctx context.Context, s *run.State) (ready.Cluster, error) {
	p, client := s.Plan, s.Kops.Client()
	var cluster ready.Cluster
	var group errgroup.Group
	var groupsErr error
	group.Go(func() (err error) {
		cluster.Spec, err = client.ReadCluster(ctx)
		return err
	})
	cluster.Groups, groupsErr = client.ReadGroups(ctx)
	err := cmp.Or(group.Wait(), groupsErr)
	if err != nil {
		return cluster, err
	}
	cluster.REST, err = kube.ClusterConfig(p.Kubeconfig, p.Name)
	if err != nil {
		return cluster, err
	}
	can := p.Cloud.Capabilities(cloud.Cluster{Name: p.Name, Project: cluster.Spec.Spec.Project, Region: cluster.Spec.Region()})
	cluster.Machines, cluster.Records = can.Machines, can.Records
	if s.Monitor != nil {
		cluster.Nodes = s.Monitor.Nodes
	}
	var flags []string
	if flag := "--max-unready-nodes"; p.MaxUnreadyNodes > 0 && client.ValidateTakes(ctx, flag) {
		flags = []string{flag + "=" + strconv.Itoa(p.MaxUnreadyNodes)}
	}
	cluster.Validate = func(ctx context.Context) ([]kops.Failure, error) { return validate(ctx, s, flags) }
	return cluster, nil
}

// validate runs `kops validate cluster` once, and adds the result to kops-validate.log.
func validate(ctx context.Context, s *run.State, flags []string) ([]kops.Failure, error) {
	// kops sets no time limit on its own requests.
	ctx, cancel := poll.Within(ctx, 5*time.Minute)
	defer cancel()
	failures, err := s.Kops.Client().ReadFailures(ctx, flags...)
	log := s.Artifacts.OpenLog("kops-validate.log", "kops validate cluster")
	defer log.Close()
	for _, f := range failures {
		fmt.Fprintf(log.Writer(nil), "%s\t%s\t%s\n", f.Type, f.Name, f.Message)
	}
	if len(failures) == 0 {
		fmt.Fprintln(log.Writer(nil), cmp.Or(err, errors.New("passed")))
	}
	return failures, err
}
