package tester

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/target"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// facts are what the tests need to know of a cluster. Any may be unknown, and is then empty.
type facts struct {
	name, context, kubeconfig, host string
	isCurrent                       bool

	cloud, project, region string
	zones                  []string
	// kubernetes is the version that the cluster runs.
	kubernetes string
	// kops is the version of the kops that reads it.
	kops                          string
	networking, networkingVersion string
	hasPrivateSubnet, noCSIDriver bool

	workers      int
	workerArch   string
	workerImages []string
	workerGroups []kops.Group
	// roleTaints keep ordinary pods off the nodes that are not workers.
	roleTaints []string
}

// traits are zero for a cloud that the tester does not know.
func (f *facts) traits() cloudTraits { return clouds[f.cloud] }

// readFacts uses kops' specs, or the nodes if it cannot read those.
func readFacts(ctx context.Context, cluster *target.Cluster) (facts, error) {
	f := facts{name: cluster.Name, context: cluster.Context, kubeconfig: cluster.Kubeconfig, host: cluster.REST.Host, isCurrent: cluster.IsCurrent}
	ctx, cancel := poll.Within(ctx, 3*time.Minute)
	defer cancel()
	spec, groups, specErr := readSpecs(ctx, cluster)
	if specErr == nil {
		f.addSpecs(spec, groups)
	} else {
		klog.Warningf("going by the nodes, and the skip list may be short, since the cluster's spec cannot be read: %s", step.OneLine(specErr.Error()))
	}
	// A group that Karpenter manages has no size, and an image may not name its architecture.
	nodes, err := cluster.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err == nil {
		f.addNodes(nodes.Items)
	} else if specErr != nil {
		return f, fmt.Errorf("neither kops nor the API server can describe %s: %w", f.name, errors.Join(specErr, err))
	}
	if version, err := cluster.ServerVersion(ctx); err == nil {
		f.kubernetes = version
	}
	if client, err := cluster.Kops(); err == nil {
		if version, err := client.ReadVersion(ctx); err == nil {
			f.kops = version.String()
		}
	}
	return f, nil
}

func readSpecs(ctx context.Context, cluster *target.Cluster) (spec kops.Cluster, groups []kops.Group, err error) {
	client, err := cluster.Kops()
	if err != nil {
		return spec, nil, err
	}
	var both errgroup.Group
	both.Go(func() (err error) {
		// Only the full spec has the default version of Cilium, and only a cluster that has been updated has one.
		spec, err = client.ReadFullCluster(ctx)
		if err != nil {
			spec, err = client.ReadCluster(ctx)
		}
		return err
	})
	both.Go(func() (err error) { groups, err = client.ReadGroups(ctx); return err })
	err = both.Wait()
	return spec, groups, err
}

func (f *facts) addSpecs(cluster kops.Cluster, groups []kops.Group) {
	spec := cluster.Spec
	f.cloud = spec.CloudProvider
	f.project = spec.Project
	f.region = cluster.Region()
	f.kubernetes = path.Base(spec.KubernetesVersion)
	for name, settings := range spec.Networking {
		f.networking, f.networkingVersion = strings.ToLower(name), settings.Version
	}
	if enabled := f.traits().Storage.Enabled; enabled != nil {
		f.noCSIDriver = enabled(spec) != nil && !*enabled(spec)
	}
	for _, subnet := range spec.Subnets {
		f.hasPrivateSubnet = f.hasPrivateSubnet || subnet.Type == "Private" || subnet.Type == "DualStack"
		f.addZones(subnet.Zone)
	}
	for _, group := range groups {
		f.addZones(group.Spec.Zones...)
		if !group.IsWorker() {
			continue
		}
		// A group that can grow starts at its minimum size.
		if size := cmp.Or(group.Spec.MinSize, group.Spec.MaxSize); size != nil {
			f.workers += *size
		}
		f.workerImages = append(f.workerImages, group.Spec.Image)
		f.workerArch = kops.ArchOf(f.workerArch, group.Spec.Image, group.Spec.MachineType)
		f.workerGroups = append(f.workerGroups, group)
	}
}

func (f *facts) addNodes(nodes []corev1.Node) {
	workers := 0
	for _, node := range nodes {
		if !kube.IsWorker(kube.NodeRole(&node)) {
			f.addRoleTaints(node.Spec.Taints)
			continue
		}
		workers++
		provider, _, _ := strings.Cut(node.Spec.ProviderID, "://")
		f.cloud = cmp.Or(f.cloud, provider)
		f.region = cmp.Or(f.region, node.Labels[corev1.LabelTopologyRegion])
		f.workerArch = cmp.Or(node.Labels[corev1.LabelArchStable], f.workerArch)
		if f.networking == "" {
			f.addZones(node.Labels[corev1.LabelTopologyZone])
		}
	}
	f.workers = cmp.Or(f.workers, workers)
}

func (f *facts) addRoleTaints(taints []corev1.Taint) {
	for _, taint := range taints {
		if strings.HasPrefix(taint.Key, kube.RolePrefix) {
			f.roleTaints = append(f.roleTaints, taint.Key)
		}
	}
}

// nonBlockingTaints are those of the nodes for which the tests must not wait: upstream's three, and any other role's.
func (f *facts) nonBlockingTaints() string {
	taints := []string{kube.RolePrefix + "master", kube.RolePrefix + "api-server", kube.RolePrefix + kube.ControlPlane}
	for _, taint := range f.roleTaints {
		if !slices.Contains(taints, taint) {
			taints = append(taints, taint)
		}
	}
	return strings.Join(taints, ",")
}

func (f *facts) addZones(zones ...string) {
	for _, zone := range zones {
		if zone != "" && !slices.Contains(f.zones, zone) {
			f.zones = append(f.zones, zone)
		}
	}
}
