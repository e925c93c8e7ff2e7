package sweep

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// A Target is the cluster to look for.
type Target struct {
	Cluster string
	// Regions are searched for regional kinds. IAM, Route 53 and S3 are always searched.
	Regions []string
	// Stores are s3:// URLs of state and discovery stores. Only the cluster's folder in them is touched.
	Stores []string
	// Buckets are the buckets that the caller set out to create for the cluster.
	// They are its own even without tags, provided that they are empty.
	Buckets []string
	// Kinds, if set, are the only kinds looked for.
	Kinds []string
	// Foreign, if set, picks out what is another run's or a person's cluster of
	// the same name. That is never deleted. Once any is seen, other than a bucket,
	// only what carries a run's tag is: the rest could be either cluster's.
	Foreign func(Resource) bool
}

// A Listing is what a cluster has in the account.
type Listing struct {
	// Owned is what a sweep would delete.
	Owned []Resource `json:"owned"`
	// Kept carries the cluster's tag, but is in doubt or foreign.
	Kept []Resource `json:"kept,omitempty"`
	// Contested is set if Target.Foreign found another cluster of the name.
	Contested bool `json:"contested,omitempty"`
	// Warnings name the kinds that the credentials may not list.
	Warnings []string `json:"warnings,omitempty"`
}

// List returns what the cluster has now. If some kinds fail, it returns the rest with the error.
func List(ctx context.Context, cfg aws.Config, target Target) (Listing, error) {
	s := newSession(cfg, target)
	s.refresh(ctx, true)
	return s.listing(), s.listError()
}
