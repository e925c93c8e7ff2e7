// Package aws implements cloud.Cloud for Amazon Web Services.
package aws

import (
	"context"
	"regexp"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// Cloud is one AWS account.
type Cloud struct {
	load func(context.Context) (aws.Config, error)

	once sync.Once
	cfg  aws.Config
	err  error

	clock cloud.Clock
}

// New returns the account of the SDK's default credentials. It reads them on first use, after the run has exported --env.
func New() cloud.Cloud { return &Cloud{load: loadConfig} }

// Config returns the SDK's configuration for a region, or for the default one if region is "".
func (c *Cloud) Config(ctx context.Context, region string) (aws.Config, error) {
	c.once.Do(func() { c.cfg, c.err = c.load(context.WithoutCancel(ctx)) })
	return inRegion(c.cfg, region), c.err
}

// zoneName also matches a local zone, such as us-west-2-lax-1a.
var zoneName = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+\D`)

// regionalID matches the IDs that a spec can have for images, networks, gateways, prefix lists and capacity reservations.
var regionalID = regexp.MustCompile(`\b(?:ami|snap|vpc|subnet|sg|nat|tgw|eipalloc|pl|cr)-[0-9a-f]{8,17}\b`)

// Traits implements cloud.Cloud.
func (*Cloud) Traits() cloud.Traits {
	return cloud.Traits{
		KeyPrefix: "AWS", Zone: zoneName, ExampleZone: "us-east-1a", RegionalID: regionalID, TemplatesGetRegion: true,
		RegionSetting: "AWS_REGION or the AWS profile",
		// Few regions have more than three zones. kops spreads further machines over those.
		MaxZones: 3,
		// A tag's key has at most 128 characters, and one is kubernetes.io/cluster/NAME.
		Names:  cloud.NameRules{Max: 106, Domain: domain},
		Labels: cloud.LabelRules{Job: owner.UpstreamJobTag, Invalid: cloud.InvalidInKopsLabel, Max: 256},
	}
}

func domain(configured string, allowsDNS bool) string {
	if allowsDNS {
		return configured
	}
	return kops.LocalDomain
}

// Capabilities implements cloud.Cloud.
func (c *Cloud) Capabilities(cluster cloud.Cluster) cloud.Capabilities {
	i := &inspector{cloud: c, cluster: cluster}
	can := cloud.Capabilities{
		CheckCredentials: c.checkCredentials, CheckHostedZone: i.checkHostedZone, StoreIsFree: i.storeIsFree,
		Sweeper: c.sweeper(), Machines: i, Records: i, ConfiguredRegion: configuredRegion,
	}
	if cluster.Region != "" {
		can.Diagnostics, can.Instances, can.HourlyPrice = i, i.instances, i.hourlyPrice
		can.Agent = i.runScript
		can.SendKey = i.sendKey
		can.Stops = i.stops
	}
	return can
}

// An inspector reads one cluster's resources in the account.
type inspector struct {
	cloud   *Cloud
	cluster cloud.Cluster
	// zone is zero until ReadRecord has found it.
	zone types.HostedZone
}

func (i *inspector) config(ctx context.Context) (aws.Config, error) {
	return i.cloud.Config(ctx, i.cluster.Region)
}

func (c *Cloud) sweeper() Sweeper {
	return Sweeper{Clock: &c.clock, Config: func(ctx context.Context) (aws.Config, error) { return c.Config(ctx, "") }}
}

func (c *Cloud) checkCredentials(ctx context.Context) (expired bool, err error) {
	_, err = c.sweeper().Account(ctx)
	return isExpired(err), err
}

// Defaults implements cloud.Cloud.
func (*Cloud) Defaults(arch, _ string) kops.Flags {
	if arch == "arm64" {
		return kops.Flags{"--control-plane-size=c6g.large", "--node-size=c6g.large"}
	}
	return kops.Flags{"--control-plane-size=c5.large"}
}

// Stores implements cloud.Cloud.
func (*Cloud) Stores(names cloud.StoreNames) cloud.Stores {
	stores := cloud.Stores{
		State:     cloud.Store{URL: "s3://" + names.RunInfo.StateBucket(), Create: true},
		Discovery: cloud.Store{URL: "s3://" + names.RunInfo.DiscoveryBucket(), Create: true, Public: true},
	}
	if names.Build != "" {
		stores.Upstream = "s3://" + owner.RunInfo{Buckets: names.Build}.StateBucket()
	}
	return stores
}
