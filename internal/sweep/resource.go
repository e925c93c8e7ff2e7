// Package sweep finds a cluster's cloud resources without its state store, decides
// which of them may be deleted, and deletes those. A Provider connects it to one cloud.
package sweep

import (
	"context"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
)

// A Resource is one cloud resource that may belong to a cluster.
type Resource struct {
	Kind   string `json:"kind"`
	ID     string `json:"id"`
	Region string `json:"region,omitempty"`
	// Problem says why the resource was kept, or could not be deleted.
	Problem string `json:"problem,omitempty"`
	// Objects are the keys in a bucket, or the first of them if it has very many.
	Objects []string `json:"objects,omitempty"`

	// Role is that of the resource's kind.
	Role Role `json:"-"`
	// Tags are nil for a resource that cannot have any, such as a DNS record.
	Tags map[string]string `json:"-"`
	// Created is zero if the cloud does not report it.
	Created time.Time `json:"-"`
	// Going is set while the cloud is deleting the resource.
	Going bool `json:"-"`
	// Unrelated is set on a kept resource that has only the cluster's name, or a copy of its tags. It does not
	// show that the cluster exists, or who owns it.
	Unrelated bool `json:"-"`
	// SharedWith is set on a kept resource to which kops gives the same name for this cluster and for that one.
	SharedWith string `json:"-"`

	// Store is the URL of the store that a store entry is in, or that a bucket is.
	Store string `json:"-"`
	// HasSpec is set on a store entry or bucket that holds the cluster's spec.
	HasSpec bool `json:"-"`
	// DNS is what that spec says of the cluster's records.
	DNS DNS `json:"-"`
	// Project is the one that that spec names, on a cloud with projects.
	Project string `json:"-"`
	// Kubernetes is that spec's kubernetesVersion.
	Kubernetes string `json:"-"`
	// Lock is the content of the store entry that is the cluster's lock, and otherwise nil.
	Lock *owner.Lock `json:"-"`
	// Unread is set on a lock that may not be read.
	Unread bool `json:"-"`
	// Labelled is set if the lack of a run's tags would show that a person made it, whatever its role. That holds for
	// the identity of the cluster's machines, and for a resource that has been given the tags of its cluster's spec.
	Labelled bool `json:"-"`
	// Machines counts those of a group whose machines are not listed themselves.
	Machines int `json:"-"`
	// HoldsEtcd is set on a volume from which kops could restore the cluster.
	HoldsEtcd bool `json:"-"`
	// Addresses are those that the cluster's DNS records may point to.
	Addresses []string `json:"-"`

	// Blocks is set on an unrelated resource that lies in the cluster's network, which cannot go before it.
	Blocks bool `json:"-"`
	// Delete is set by Kind.List, and only Sweep calls it. It is nil in a Listing and a Report.
	Delete func(context.Context) error `json:"-"`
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

// SpecHolder returns the resource that holds the cluster's spec, if there is one.
func SpecHolder(resources []Resource) (Resource, bool) {
	for _, r := range resources {
		if r.HasSpec {
			return r, true
		}
	}
	return Resource{}, false
}

// HasSpec reports whether one of the resources holds the cluster's spec.
func HasSpec(resources []Resource) bool {
	_, found := SpecHolder(resources)
	return found
}

// DNS says whether a cluster publishes records in the cloud's DNS service.
type DNS int

const (
	// DNSUnknown selects only the records whose content shows that the cluster wrote them.
	DNSUnknown DNS = iota
	// DNSNone makes no call to the DNS service.
	DNSNone
	// DNSPublished also selects the address records at kops' own host names, as kops does.
	DNSPublished
)
