package sandbox

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/moto"
)

const (
	// DefaultZone is the hosted zone that every sandbox has.
	DefaultZone = "tests-kops-aws.k8s.io"
	homeRegion  = "us-east-1"
	syncEvery   = 200 * time.Millisecond
)

// furnish creates the zones and buckets that the account holds from the start.
func (s *Sandbox) furnish(ctx context.Context) error {
	for _, zone := range slices.Compact(slices.Sorted(slices.Values(append(s.config.Zones, DefaultZone)))) {
		_, err := route53.NewFromConfig(moto.Config(homeRegion)).CreateHostedZone(ctx, &route53.CreateHostedZoneInput{
			Name: aws.String(zone), CallerReference: aws.String(zone),
		})
		if err != nil {
			return fmt.Errorf("creating the hosted zone %s: %w", zone, err)
		}
	}
	buckets := s3.NewFromConfig(moto.Config(homeRegion))
	for _, bucket := range s.config.Buckets {
		_, err := buckets.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: aws.String(bucket), ObjectOwnership: s3types.ObjectOwnershipObjectWriter})
		if err != nil {
			return fmt.Errorf("creating the bucket %s: %w", bucket, err)
		}
	}
	return s.Baseline(ctx)
}

// Baseline takes what is in the account now as having always been there.
func (s *Sandbox) Baseline(ctx context.Context) (err error) {
	s.baseline, err = moto.Inventory(ctx)
	return err
}

// Changes compares the account with its baseline, reading moto's own models.
func (s *Sandbox) Changes(ctx context.Context) (left, lost []moto.Resource, err error) {
	now, err := moto.Inventory(ctx)
	if err != nil {
		return nil, nil, err
	}
	without := func(all, some []moto.Resource) []moto.Resource {
		return slices.DeleteFunc(slices.Clone(all), func(r moto.Resource) bool { return slices.Contains(some, r) })
	}
	return without(now, s.baseline), without(s.baseline, now), nil
}

// follow keeps the machines and DNS in step with the account, and moto with the faults.
func (s *Sandbox) follow(ctx context.Context) {
	for poll.Sleep(ctx, syncEvery) == nil {
		if err := s.sync(ctx); err != nil && ctx.Err() == nil {
			s.say("%v", err)
		}
	}
}

func (s *Sandbox) sync(ctx context.Context) error {
	state, err := moto.ReadState(ctx)
	if err != nil {
		return err
	}
	s.dns.Update(state.Zones)
	s.fleet.Sync(ctx, state)

	settings := moto.Settings{TerminateSeconds: s.config.Terminate.Seconds(), UnblockSeconds: s.config.Unblock.Seconds()}
	// Before any group exists, a launch fault must be in place without using up its time.
	holds := s.Faults.Has
	if state.Groups > 0 {
		holds = s.Faults.Strikes
	}
	switch {
	case holds(fault.BadImage):
		settings.LaunchError = "The architecture 'x86_64' of the specified instance type does not match the architecture 'arm64' of the specified AMI. " +
			"Specify an instance type and an AMI that have matching architectures, and try again. Launching EC2 instance failed."
	case holds(fault.InstanceQuota):
		settings.LaunchError = "You have requested more vCPU capacity than your current vCPU limit of 32 allows for the instance bucket " +
			"that the specified instance type belongs to. Launching EC2 instance failed."
	}
	if settings == s.settings {
		return nil
	}
	s.settings = settings
	return moto.Configure(ctx, settings)
}
