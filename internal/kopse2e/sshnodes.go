package kopse2e

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/kubeconfig"
	"github.com/kubetest2kops/kubetest2-kops/internal/login"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/ready"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/wording"
)

const (
	findMachineLimit = 2 * time.Minute
	// nodeLookupLimit is short, because people often log in when the API server is down.
	nodeLookupLimit = 15 * time.Second
	completionLimit = 3 * time.Second
	// namesShown bounds the machines that an error lists.
	namesShown = 12
)

// findMachine asks the cloud for the cluster's machines. It asks the API server only about a name that the cloud does not know.
func findMachine(ctx context.Context, s *run.State, node string) (login.Cluster, login.Machine, error) {
	ctx, cancel := poll.Within(ctx, findMachineLimit)
	defer cancel()
	if err := requireKops(ctx, s); err != nil {
		return login.Cluster{}, login.Machine{}, err
	}
	inventory, err := s.Kops.Client().ReadInventory(ctx)
	if err != nil {
		return login.Cluster{}, login.Machine{}, explainAbsence(ctx, s, fmt.Errorf("listing the machines of %s: %w", s.Plan.Name, err))
	}
	groups, groupsErr := machineGroups(ctx, s) // Only a group's name needs them.
	cluster := login.NewCluster(inventory, groups)
	machine, found := cluster.Find(node)
	if !found && len(cluster.Machines) > 0 {
		machine, found = cluster.Find(instanceOfNode(ctx, s, node))
	}
	switch {
	case found:
		return cluster, machine, nil
	case groupsErr != nil:
		return cluster, machine, fmt.Errorf("cannot tell whether %q is a group of %s, so give an instance's ID: %w", node, s.Plan.Name, groupsErr)
	}
	return cluster, machine, unknownNode(s.Plan.Name, node, cluster.Names())
}

func machineGroups(ctx context.Context, s *run.State) ([]ready.MachineGroup, error) {
	if machines := s.Capabilities().Machines; machines != nil {
		return machines.ListGroups(ctx)
	}
	return nil, nil
}

// instanceOfNode returns the ID of a node's instance, or "" if the API server does not say.
func instanceOfNode(ctx context.Context, s *run.State, name string) string {
	ctx, cancel := poll.Within(ctx, nodeLookupLimit)
	defer cancel()
	if kubeconfig.RefreshPrivate(ctx, s, requireKops) != nil {
		return ""
	}
	config, err := kube.Config(s.Plan.Kubeconfig, s.Plan.Name)
	if err != nil {
		return ""
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return ""
	}
	node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return ""
	}
	return path.Base(node.Spec.ProviderID)
}

func unknownNode(cluster, node string, names []string) error {
	if len(names) == 0 {
		return fmt.Errorf("%s has no machines; kops-e2e status says why", cluster)
	}
	if nearest := flagx.Nearest(node, append(slices.Clone(names), cluster, login.ControlPlane)); nearest != "" && nearest != node {
		return fmt.Errorf("%s has no machine or group named %q; did you mean %s?", cluster, node, nearest)
	}
	names = wording.First(names, namesShown)
	return fmt.Errorf("%s has no machine or group named %q; it has %s (a command goes after --)", cluster, node, strings.Join(names, ", "))
}

// nodeCompletions returns what the cloud lists in time. It does not run kops, which is too slow for a key press.
func nodeCompletions(ctx context.Context, env environ.Env, rec record.Record) []string {
	ctx, cancel := poll.Within(ctx, completionLimit)
	defer cancel()
	names := []string{login.ControlPlane, "node"}
	s, err := openCluster(env, rec, plan.DefaultOptions())
	if err != nil {
		return names
	}
	groups, _ := machineGroups(ctx, s) // A shell has no place for the error.
	for _, group := range groups {
		names = append(append(names, group.Name), group.Instances...)
	}
	// Some shells expand a completion, and these come from the cloud's tags.
	return slices.DeleteFunc(names, func(name string) bool { return !plan.IsValidName(name) })
}
