package sandbox

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

const (
	// DefaultZone is the hosted zone that every sandbox has.
	DefaultZone = "tests-kops-aws.k8s.io"
	homeRegion  = "us-east-1"
	overQuota   = "You have requested more vCPU capacity than your current vCPU limit of 32 allows for the instance bucket " +
		"that the specified instance type belongs to. Launching EC2 instance failed."
)

// seed creates the zones and buckets that the account holds from the start.
func (s *Sandbox) seed(ctx context.Context) error {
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
	return nil
}

// Baseline records the account's current contents, for Changes to compare against.
func (s *Sandbox) Baseline(ctx context.Context) (err error) {
	s.baseline, err = s.clouds().inventory(ctx)
	return err
}

// Changes compares the account with its baseline, reading the emulators' own models.
func (s *Sandbox) Changes(ctx context.Context) (left, lost []emulated.Resource, err error) {
	now, err := s.clouds().inventory(ctx)
	if err != nil {
		return nil, nil, err
	}
	without := func(all, some []emulated.Resource) []emulated.Resource {
		return slices.DeleteFunc(slices.Clone(all), func(r emulated.Resource) bool { return slices.Contains(some, r) })
	}
	return without(now, s.baseline), without(s.baseline, now), nil
}

// follow keeps the machines and DNS in sync with the account, and moto's settings in sync with the faults.
func (s *Sandbox) follow(ctx context.Context) {
	for poll.Sleep(ctx, s.fleet.Pause()) == nil {
		if err := s.sync(ctx); err != nil && ctx.Err() == nil {
			s.say("%v", err)
		}
	}
}

func (s *Sandbox) sync(ctx context.Context) error {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	state, err := s.clouds().ReadState(ctx)
	if err != nil {
		return err
	}
	s.dns.Update(state.Zones)
	s.fleet.Sync(ctx, state)

	settings := moto.Settings{TerminateSeconds: s.config.Terminate.Seconds(), UnblockSeconds: s.config.Unblock.Seconds()}
	// moto needs a launch fault before the first group exists, but the fault's duration must not start until then.
	holds := s.Faults.Has
	if state.Groups > 0 {
		holds = s.Faults.Trigger
	}
	switch {
	case holds(fault.BadImage):
		settings.LaunchError = "The architecture 'x86_64' of the specified instance type does not match the architecture 'arm64' of the specified AMI. " +
			"Specify an instance type and an AMI that have matching architectures, and try again. Launching EC2 instance failed."
	case holds(fault.InstanceQuota):
		settings.LaunchError = overQuota
	}
	if holds(fault.ZoneExhausted) {
		settings.ZoneError = "We currently do not have sufficient c5.large capacity in the Availability Zone you requested ({place}). " +
			"Our system will be working on provisioning additional capacity. Launching EC2 instance failed."
	}
	if holds(fault.RegionQuota) {
		settings.RegionError = overQuota
	}
	if settings == s.settings || s.config.NoAWS {
		return nil
	}
	s.settings = settings
	return moto.Configure(ctx, settings)
}
