// Package aws is the deployer's AWS: zones, buckets, and whose cluster a name is.
package aws

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// Cloud is AWS, with the SDK's default credentials. The zero value is ready to use.
type Cloud struct {
	once sync.Once
	cfg  aws.Config
	err  error
}

// Config returns the SDK's configuration for a region, or for the default one if region is "".
func (c *Cloud) Config(ctx context.Context, region string) (aws.Config, error) {
	c.once.Do(func() { c.cfg, c.err = awsx.Load(context.WithoutCancel(ctx)) })
	return awsx.In(c.cfg, region), c.err
}

// Traits implements cloud.Cloud.
func (*Cloud) Traits() cloud.Traits {
	// A tag's key has at most 128 characters, and one is kubernetes.io/cluster/NAME.
	return cloud.Traits{KeyPrefix: "AWS", JobLabel: owner.UpstreamJobTag, BadInLabel: cloud.PlainLabels, MaxLabel: 256, MaxName: 106}
}

// Defaults implements cloud.Cloud.
func (*Cloud) Defaults(arch string) kops.Flags {
	if arch == "arm64" {
		return kops.Flags{"--control-plane-size=c6g.large", "--node-size=c6g.large"}
	}
	return kops.Flags{"--control-plane-size=c5.large"}
}

// Stores implements cloud.Cloud.
func (*Cloud) Stores(stamp owner.Stamp) (state, discovery cloud.Store) {
	return cloud.Store{URL: "s3://" + stamp.StateBucket(), Create: true}, cloud.Store{URL: "s3://" + stamp.DiscoveryBucket(), Create: true, Public: true}
}

// Account returns the account that the credentials belong to.
func (c *Cloud) Account(ctx context.Context) (string, error) {
	cfg, err := c.Config(ctx, "")
	if err != nil {
		return "", err
	}
	identity, err := sts.NewFromConfig(cfg).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return "", fmt.Errorf("no working AWS credentials (set AWS_PROFILE, or sign in again): %w", err)
	}
	return aws.ToString(identity.Account), nil
}

// CheckHostedZone returns an error unless a hosted zone can hold the cluster's
// records. wanted is kops' --dns-zone: a zone's name or ID, or "".
func (c *Cloud) CheckHostedZone(ctx context.Context, cluster, wanted string) error {
	cfg, err := c.Config(ctx, "")
	if err != nil {
		return err
	}
	zones, err := awsx.Zones(ctx, route53.NewFromConfig(cfg), cluster)
	if err != nil {
		return fmt.Errorf("listing hosted zones: %w", err)
	}
	for _, zone := range zones {
		if wanted == "" || awsx.Bare(zone.Name) == awsx.Bare(&wanted) || strings.HasSuffix("/"+aws.ToString(zone.Id), "/"+strings.TrimPrefix(wanted, "/")) {
			return nil
		}
	}
	return fmt.Errorf("no Route 53 hosted zone in this account holds %s: set KOPS_DNS_DOMAIN to a zone that you own, or put --dns=none in --create-args", cluster)
}
