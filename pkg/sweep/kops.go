package sweep

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// Namesakes returns the IDs of the queues and rules that `kops delete cluster` would
// take although they are not the cluster's alone: it finds those by name prefix.
// A kind that the credentials may not list is passed over.
func Namesakes(ctx context.Context, cfg aws.Config, target Target) ([]string, error) {
	target.Kinds = []string{kindQueue, kindRule}
	s := newSession(cfg, target)
	s.refresh(ctx, true)
	var ids []string
	for _, r := range s.listing().Kept {
		ids = append(ids, r.ID)
	}
	for _, scope := range s.scopes {
		for id := range scope.strangers.Range {
			ids = append(ids, fmt.Sprint(id))
		}
	}
	slices.Sort(ids)
	return ids, s.listError()
}

// A Holdup is why `kops delete cluster` may be making no progress.
type Holdup struct {
	// Going is set while AWS is deleting something that the rest waits for.
	Going bool
	// Hidden stand in the way, and lack the tag by which kops finds them.
	Hidden []Resource
}

// FindHoldup lists the kinds that keep a network from being deleted.
func FindHoldup(ctx context.Context, cfg aws.Config, target Target) (Holdup, error) {
	target.Kinds = []string{KindGroup, KindInstance, kindNAT, kindInterface, kindEndpoint, kindAddress, kindSecurityGroup}
	listing, err := List(ctx, cfg, target)
	var h Holdup
	for _, r := range listing.Owned {
		if h.Going = h.Going || r.Going; r.Tags[legacyTag] == "" {
			h.Hidden = append(h.Hidden, r)
		}
	}
	return h, err
}
