package aws

import (
	"cmp"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// The tags that kops puts on what it owns.
const (
	clusterTagPrefix = "kubernetes.io/cluster/"
	legacyTag        = "KubernetesCluster"
)

// controllerTag is all that an AWS Load Balancer Controller which kops did not install puts on what it makes.
const controllerTag = "elbv2.k8s.aws/cluster"

// OwnedTags are the tags that make a resource a cluster's own.
func OwnedTags(cluster string) map[string]string {
	return map[string]string{clusterTagPrefix + cluster: "owned", legacyTag: cluster}
}

// ownership reports whether tags mark a resource as the cluster's, and any reason to keep it even so.
func ownership(tags map[string]string, cluster string) (owned bool, keepReason string) {
	value, marked := tags[clusterTagPrefix+cluster]
	isNamed := tags[legacyTag] == cluster || tags[controllerTag] == cluster
	if marked && value != "owned" || !marked && !isNamed {
		return false, ""
	}
	if other := tags[legacyTag]; other != "" && other != cluster {
		return true, "it is also tagged as " + other + "'s"
	}
	for key, value := range tags {
		if other, ok := strings.CutPrefix(key, clusterTagPrefix); ok && other != cluster {
			return true, "it is also tagged " + value + " for " + other
		}
	}
	return true, ""
}

// keepOwned drops the candidates whose tags are not the cluster's, and marks those that it shares with another.
func keepOwned(candidates []sweep.Resource, cluster string) (resources []sweep.Resource) {
	for _, r := range candidates {
		owned, keepReason := true, ""
		if r.Tags != nil {
			owned, keepReason = ownership(r.Tags, cluster)
		}
		r.Problem = cmp.Or(keepReason, r.Problem)
		if owned {
			resources = append(resources, r)
		}
	}
	return resources
}

// unrelated marks a resource that is kept because it only shares the cluster's name or tags.
func unrelated(r sweep.Resource, why string) sweep.Resource {
	r.Unrelated, r.Problem = true, why
	return r
}
