package remove

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/kubeconfig"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

const (
	// askLimit is how long the API server may take to answer about snapshots, and hurriedAskLimit the same after a signal.
	askLimit, hurriedAskLimit = 5 * time.Second, 2 * time.Second
	// prepareLimit is for each listing, and the export of a kubeconfig, that come before the question.
	prepareLimit = 15 * time.Second
)

var errOtherCluster = errors.New("its nodes are not the cluster's machines")

// learnSnapshotPolicies asks the API server, while there is one, which snapshots the sweeper may delete. It asks
// only if the cloud may have a snapshot of the cluster. Without an answer it uses that of the run's earlier Down.
func (r *removal) learnSnapshotPolicies(ctx context.Context) {
	s, target := r.Run, &r.cluster.Target
	if s == nil || r.cluster.Sweeper == nil || r.KeepsName {
		return
	}
	isOwn := s.Standing == run.OwnRun
	if isOwn {
		target.Snapshots = s.Record().Snapshots
	}
	listing, err := r.list(ctx, []string{sweep.KindSnapshot}, nil)
	if err == nil && len(listing.Owned)+len(listing.Kept) == 0 {
		return
	}
	policies, err := r.askAboutSnapshots(ctx)
	if err != nil {
		target.Snapshots.Problem = "the API server could not be asked: " + step.OneLine(err.Error())
		return
	}
	target.Snapshots = policies
	if !isOwn {
		return
	}
	s.Update(func(rec *record.Record) { rec.Snapshots = policies })
	err = s.Records.Save(ctx, s.Record())
	if err != nil {
		klog.Warningf("storing the snapshots' deletion policies: %v", err)
	}
}

func (r *removal) list(ctx context.Context, kinds []string, roles []sweep.Role) (sweep.Listing, error) {
	ctx, cancel := poll.Within(ctx, min(prepareLimit, r.Limit/10))
	defer cancel()
	target := r.cluster.Target
	target.Kinds, target.Roles = kinds, roles
	return sweep.List(ctx, r.cluster.Sweeper, target)
}

// askAboutSnapshots has kops export a kubeconfig only if the call's own is missing, refused or another cluster's.
func (r *removal) askAboutSnapshots(ctx context.Context) (sweep.SnapshotPolicies, error) {
	machines, err := r.list(ctx, nil, []sweep.Role{sweep.RoleInstance})
	if err != nil {
		return sweep.SnapshotPolicies{}, err
	}
	if len(machines.Owned) == 0 {
		return sweep.SnapshotPolicies{}, errors.New("the cluster has no machines")
	}
	limit := askLimit
	if r.isHurried() {
		limit = hurriedAskLimit
	}
	own, err := kubeconfig.Existing(r.Run.Plan)
	if err == nil {
		var policies sweep.SnapshotPolicies
		policies, err = readPolicies(ctx, own, machines.Owned, limit)
		if !kube.IsRefused(err) && !errors.Is(err, errOtherCluster) {
			return policies, err
		}
	}
	if r.cluster.KopsMayDelete() {
		own, err = kubeconfig.ExportFrom(ctx, r.Run, r.cluster.Spec().Store, prepareLimit)
	}
	if err != nil {
		return sweep.SnapshotPolicies{}, err
	}
	return readPolicies(ctx, own, machines.Owned, limit)
}

// readPolicies believes only an API server that has one of the machines as a node, since a context's name proves nothing.
func readPolicies(ctx context.Context, own *api.Config, machines []sweep.Resource, limit time.Duration) (sweep.SnapshotPolicies, error) {
	ctx, cancel := poll.Within(ctx, limit)
	defer cancel()
	var none sweep.SnapshotPolicies
	config, err := clientcmd.NewDefaultClientConfig(*own, nil).ClientConfig()
	if err != nil {
		return none, err
	}
	config.QPS = -1
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return none, err
	}
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 20})
	if err != nil {
		return none, err
	}
	isMachine := func(node corev1.Node) bool {
		return slices.ContainsFunc(machines, func(m sweep.Resource) bool { return strings.HasSuffix(node.Spec.ProviderID, "/"+m.ID) })
	}
	if !slices.ContainsFunc(nodes.Items, isMachine) {
		return none, errOtherCluster
	}
	deletes, hasAPI, err := kube.SnapshotDeletes(ctx, client.Discovery().RESTClient())
	if err != nil {
		return none, err
	}
	policies := sweep.SnapshotPolicies{Answered: true, Deletes: deletes}
	if !hasAPI {
		policies.NoAPISince = slices.MinFunc(machines, func(a, b sweep.Resource) int { return a.Created.Compare(b.Created) }).Created
	}
	return policies, nil
}
