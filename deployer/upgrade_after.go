package deployer

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/migrate"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/roll"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/wording"
)

// checkKubeconfig comes before the gates, which use the same kubeconfig and would blame the cluster.
func (u *upgrade) checkKubeconfig(ctx context.Context) error {
	// The name of the API server may keep the old machine's address for the minute that kops' records live.
	err := poll.For(ctx, 2*time.Minute, 2*time.Second, func(ctx context.Context) error {
		ctx, cancel := poll.Within(ctx, 10*time.Second)
		defer cancel()
		// Anyone may read /version, so this asks for something that needs the credentials.
		_, err := kube.Get(ctx, u.client.Discovery().RESTClient(), "/api/v1/namespaces/kube-system")
		return err
	})
	if err == nil || ctx.Err() != nil {
		return err
	}
	if !kube.IsRefused(err) {
		// kops finds the API server's present address by itself.
		limited, cancel := poll.Within(ctx, time.Minute)
		defer cancel()
		if failures, kopsErr := u.s.Kops.Client().ReadFailures(limited); kopsErr != nil || len(failures) > 0 {
			return step.Warn(fmt.Errorf("the cluster does not validate, so it is unknown whether the kubeconfig still works: %w", err))
		}
	}
	return failure.Cause{Rule: failure.KubeconfigBroken, Key: u.config.Host}.Errorf("the kubeconfig from before the upgrade no longer works for %s: %w", u.config.Host, err)
}

func (u *upgrade) validateCommands() []string {
	return shell.Commands("kops", u.commands().Validate())
}

func (u *upgrade) waitUntilReady(ctx context.Context) error {
	return checkGates(ctx, u.s, u.p.Readiness)
}

// checkVersions is needed because a cluster that never rolled passes the gates too. It tries for a while, since
// the Node of a terminated machine may linger, and Karpenter replaces its machines after kops has returned.
func (u *upgrade) checkVersions(ctx context.Context) error {
	version, limit := u.kubernetes().Version, lingerLimit(ctx, u.client)
	if u.hasKarpenter {
		limit = u.p.UpgradeTimeout
	}
	var annotated []string
	err := poll.For(ctx, limit, 2*time.Second, func(ctx context.Context) (err error) {
		annotated, err = roll.CheckVersions(ctx, u.client, version, u.outdated)
		if err != nil {
			step.Progress(ctx, err.Error())
		}
		return err
	})
	if err != nil {
		return err
	}
	klog.Infof("the API server and every kubelet report %s", version)
	if len(annotated) > 0 {
		return step.Warn(fmt.Errorf("an add-on asks for another rolling update of these nodes: %s", strings.Join(wording.First(annotated, 5), ", ")))
	}
	return nil
}

// lingerLimit is how long a replaced Node may take to go. One that kops has cordoned can look ready for most of a
// minute after its machine has ended, and the cloud's controller removes it only then.
func lingerLimit(ctx context.Context, client kubernetes.Interface) time.Duration {
	cordoned, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{FieldSelector: "spec.unschedulable=true"})
	if err == nil && len(cordoned.Items) == 0 {
		return 15 * time.Second
	}
	return 3 * time.Minute
}

func (u *upgrade) checkForChanges(ctx context.Context) error {
	changes, err := u.s.Kops.Client().ReadChanges(ctx)
	list := strings.Join(wording.First(changes, 50), ", ")
	step.ReplaceMetadata(ctx, "upgrade-pending-changes", list)
	switch {
	case ctx.Err() != nil:
		return err
	case len(changes) > 0:
		err = fmt.Errorf("a second kops update still has changes to make: %s", list)
	}
	return step.Warn(err)
}

func (u *upgrade) migrateStorage(ctx context.Context) error {
	result, err := migrate.Run(ctx, u.config, migrate.Options{Progress: func(line string) { step.Progress(ctx, line) }})
	klog.Info(result)
	step.SetMetadata(ctx, "upgrade-objects", strconv.Itoa(result.Objects))
	step.SetMetadata(ctx, "upgrade-objects-rewritten", strconv.Itoa(result.Rewritten))
	step.SetMetadata(ctx, "upgrade-objects-failed", strconv.Itoa(result.Failed))
	if err == nil && len(result.Warnings) > 0 {
		return step.Warn(errors.New(strings.Join(result.Warnings, "\n")))
	}
	return err
}
