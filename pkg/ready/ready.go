// Package ready decides when a kops cluster is ready for tests. Each of several
// named gates answers "ready" or "waiting for X because Y".
package ready

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/client-go/rest"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	engine "github.com/kubetest2kops/kubetest2-kops/internal/cluster/ready"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// The gates, in the order in which a cluster usually passes them.
const (
	Instances  = engine.Instances
	DNS        = engine.DNS
	API        = engine.API
	Nodes      = engine.Nodes
	Workloads  = engine.Workloads
	Kubelets   = engine.Kubelets
	Extensions = engine.Extensions
	Kops       = engine.Kops
)

// Gates returns the names of all gates.
func Gates() []string { return engine.Gates() }

type (
	// Options say which gates must pass, and for how long.
	Options = engine.Options
	// Waiting is a gate's answer when the cluster is not ready.
	Waiting = engine.Waiting
)

// A Cluster is what the gates check.
type Cluster struct {
	Spec   kops.Cluster
	Groups []kops.Group
	// REST comes from the exported kubeconfig.
	REST *rest.Config
	// AWS is for the cluster's region. On other clouds it is nil, and the gates skip what needs it.
	AWS *aws.Config
	// Validate runs `kops validate cluster` once.
	Validate func(context.Context) ([]kops.Failure, error)
}

func (c Cluster) forEngine() engine.Cluster {
	cluster := engine.Cluster{Spec: c.Spec, Groups: c.Groups, REST: c.REST, Validate: c.Validate}
	if c.AWS != nil {
		can := awscloud.FromConfig(*c.AWS).Capabilities(cloud.Cluster{Name: c.Spec.Metadata.Name})
		cluster.Machines, cluster.Records = can.Machines, can.Records
	}
	return cluster
}

// Wait returns once the cluster is ready and has stayed so. Its error says what each failing gate was waiting for.
func Wait(ctx context.Context, cluster Cluster, options Options) error {
	return engine.Wait(ctx, cluster.forEngine(), options)
}

// Check asks each gate once. It returns nil if the cluster is ready, an error that holds
// a *Waiting if it is not, and any other error if it cannot tell.
func Check(ctx context.Context, cluster Cluster, options Options) error {
	return engine.Check(ctx, cluster.forEngine(), options)
}
