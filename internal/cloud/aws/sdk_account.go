package aws

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// usualRegions are the regions to choose from when the job names no zones. Upstream's deployer uses the same.
var usualRegions = []string{
	"ap-northeast-1", "ap-northeast-2", "ap-south-1", "ap-southeast-1", "ap-southeast-2", "ca-central-1", "eu-central-1",
	"eu-west-1", "eu-west-2", "eu-west-3", "sa-east-1", "us-east-1", "us-east-2", "us-west-2",
}

// callerIdentity returns the identity that the credentials belong to.
func callerIdentity(ctx context.Context, cfg aws.Config) (arn.ARN, error) {
	identity, err := sts.NewFromConfig(cfg).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return arn.ARN{}, fmt.Errorf("no working AWS credentials (set AWS_PROFILE, or sign in again): %w", err)
	}
	caller, err := arn.Parse(aws.ToString(identity.Arn))
	if err != nil {
		return caller, fmt.Errorf("reading the caller's ARN: %w", err)
	}
	return caller, nil
}
