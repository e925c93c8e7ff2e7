package sweep

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// Holdup is an old name of Blockers.
//
// Deprecated: use Blockers.
type Holdup = Blockers

// FindHoldup is an old name of FindBlockers.
//
// Deprecated: use FindBlockers.
func FindHoldup(ctx context.Context, cfg aws.Config, target Target) (Holdup, error) {
	return FindBlockers(ctx, cfg, target)
}

// Namesakes is an old name of NameCollisions.
//
// Deprecated: use NameCollisions.
func Namesakes(ctx context.Context, cfg aws.Config, target Target) ([]string, error) {
	return NameCollisions(ctx, cfg, target)
}
