package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// Account implements sweep.Searcher.
func (p Sweeper) Account(ctx context.Context) (string, error) {
	cfg, err := p.Config(ctx)
	if err != nil {
		return "", err
	}
	caller, err := callerIdentity(ctx, cfg)
	return caller.AccountID, err
}

// Now implements sweep.Searcher. It asks STS, which needs no permission.
func (p Sweeper) Now(ctx context.Context) (time.Time, error) {
	return p.Clock.Now(ctx, func(ctx context.Context) (http.Header, error) {
		cfg, err := p.Config(ctx)
		if err != nil {
			return nil, err
		}
		out, err := sts.NewFromConfig(cfg).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
		if refusal, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && refusal.Response != nil {
			return refusal.Response.Header, err
		}
		if err != nil {
			return nil, err
		}
		if response, ok := awsmiddleware.GetRawResponse(out.ResultMetadata).(*smithyhttp.Response); ok {
			return response.Header, nil
		}
		return nil, nil
	})
}

// StoreScheme implements sweep.Searcher.
func (Sweeper) StoreScheme() string { return "s3://" }

// SearchPermissions implements sweep.Searcher.
func (Sweeper) SearchPermissions() string {
	return "ec2:DescribeTags and autoscaling:DescribeAutoScalingGroups"
}

// LikelyRegions implements sweep.Searcher. They include the default region.
func (p Sweeper) LikelyRegions(ctx context.Context) ([]string, error) {
	cfg, err := p.Config(ctx)
	return slices.Compact(slices.Sorted(slices.Values(append([]string{cfg.Region}, usualRegions...)))), err
}

// EnabledRegions implements sweep.Searcher. It asks the first allowed region, since a policy may deny the default one.
func (p Sweeper) EnabledRegions(ctx context.Context, allowed ...string) ([]string, error) {
	cfg, err := p.Config(ctx)
	if err != nil {
		return nil, err
	}
	out, err := ec2.NewFromConfig(inRegion(cfg, cmp.Or(allowed...))).DescribeRegions(ctx, &ec2.DescribeRegionsInput{})
	if err != nil {
		return nil, fmt.Errorf("listing regions: %w", err)
	}
	var regions []string
	for _, region := range out.Regions {
		if aws.ToString(region.OptInStatus) != "not-opted-in" {
			regions = append(regions, aws.ToString(region.RegionName))
		}
	}
	return regions, nil
}
