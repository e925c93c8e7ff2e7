// Package sweep finds a kops cluster's AWS resources by their tags, with no
// state store, and deletes them.
package sweep

import (
	"context"
	"strings"
	"time"
)

// The tags that kops puts on what it owns.
const (
	clusterTagPrefix = "kubernetes.io/cluster/"
	legacyTag        = "KubernetesCluster"
)

// A Resource is one thing that a cluster owns.
type Resource struct {
	Kind   string `json:"kind"`
	ID     string `json:"id"`
	Region string `json:"region,omitempty"`
	// Problem says why the resource was kept, or could not be deleted.
	Problem string `json:"problem,omitempty"`

	// Tags are nil for what has none: DNS records, and a store entry without a cluster spec.
	Tags map[string]string `json:"-"`
	// Created is zero where AWS does not say.
	Created time.Time `json:"-"`
	// Going is set while AWS is deleting the resource.
	Going bool `json:"-"`
	// HasSpec is set on a store entry or bucket that holds the cluster's spec.
	HasSpec bool `json:"-"`

	remove func(context.Context) error
}

func (r Resource) String() string {
	text := r.Kind + " " + r.ID
	if r.Region != "" {
		text += " in " + r.Region
	}
	if r.Problem != "" {
		text += ": " + r.Problem
	}
	return text
}

// OwnedTags are the tags that make a resource a cluster's own.
func OwnedTags(cluster string) map[string]string {
	return map[string]string{clusterTagPrefix + cluster: "owned", legacyTag: cluster}
}

// ownership reports whether tags give a resource to cluster, and any reason to keep it all the same.
func ownership(tags map[string]string, cluster string) (owned bool, doubt string) {
	value, marked := tags[clusterTagPrefix+cluster]
	if marked && value != "owned" || !marked && tags[legacyTag] != cluster {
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
