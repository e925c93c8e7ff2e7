package aws

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2instanceconnect"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/kube"
	"github.com/kubetest2kops/kubetest2-kops/internal/login"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// imagesLimit is short, because the dump has other logins to try.
const imagesLimit = 10 * time.Second

// publisherLogins maps the account that publishes an image to the image's login.
var publisherLogins = map[string]string{
	"099720109477": "ubuntu",   // Canonical
	"136693071363": "admin",    // Debian
	"075585003325": "core",     // Flatcar
	"792107900819": "rocky",    // Rocky Linux
	"137112412989": "ec2-user", // Amazon Linux
	"309956199498": "ec2-user", // Red Hat
}

// RunningInstances implements dump.Cloud.
func (i *inspector) RunningInstances(ctx context.Context) ([]login.Machine, error) {
	cfg, err := i.config(ctx)
	if err != nil {
		return nil, err
	}
	client := ec2.NewFromConfig(cfg)
	instances, err := describeInstances(ctx, client, runningFilters(i.cluster.Name)...)
	if err != nil {
		return nil, fmt.Errorf("listing instances: %w", err)
	}
	logins := imageLogins(ctx, client, instances)
	var machines []login.Machine
	for _, instance := range instances {
		tags := TagMap(instance.Tags, func(t types.Tag) (*string, *string) { return t.Key, t.Value })
		machines = append(machines, login.Machine{
			ID:     aws.ToString(instance.InstanceId),
			Role:   kube.RoleIn(tags, "k8s.io/role/"),
			User:   logins[aws.ToString(instance.ImageId)],
			Public: aws.ToString(instance.PublicIpAddress),
			// kops' dump prefers IPv6, and names the directory of a machine that never joined by this address.
			Private: cmp.Or(aws.ToString(instance.Ipv6Address), aws.ToString(instance.PrivateIpAddress)),
		})
	}
	return machines, nil
}

// imageLogins maps the ID of each instance's image to its login, or to "" if that is unknown.
func imageLogins(ctx context.Context, client *ec2.Client, instances []types.Instance) map[string]string {
	logins := map[string]string{}
	for _, instance := range instances {
		logins[aws.ToString(instance.ImageId)] = ""
	}
	if len(logins) == 0 {
		return logins
	}
	ctx, cancel := poll.Within(ctx, imagesLimit)
	defer cancel()
	// Unlike a list of IDs, a filter does not fail for an image that has been deregistered.
	filter := EC2Filter("image-id", slices.Sorted(maps.Keys(logins))...)
	out, err := client.DescribeImages(ctx, &ec2.DescribeImagesInput{Filters: []types.Filter{filter}, IncludeDeprecated: aws.Bool(true)})
	if err != nil {
		return logins
	}
	for _, image := range out.Images {
		// Most other publishers use Amazon's login.
		logins[aws.ToString(image.ImageId)] = cmp.Or(publisherLogins[aws.ToString(image.OwnerId)], "ec2-user")
	}
	return logins
}

// BastionBalancer implements dump.Cloud. kops shortens the cluster's name in the balancer's, so only a tag says whose it is.
func (i *inspector) BastionBalancer(ctx context.Context) (string, error) {
	cfg, err := i.config(ctx)
	if err != nil {
		return "", err
	}
	client := elbv2.NewFromConfig(cfg)
	balancers, err := allPages(ctx, elbv2.NewDescribeLoadBalancersPaginator(client, &elbv2.DescribeLoadBalancersInput{}),
		func(page *elbv2.DescribeLoadBalancersOutput) []elbv2types.LoadBalancer { return page.LoadBalancers })
	if err != nil {
		return "", fmt.Errorf("listing load balancers: %w", err)
	}
	var unread error
	for _, balancer := range balancers {
		if !strings.HasPrefix(aws.ToString(balancer.LoadBalancerName), "bastion-") {
			continue
		}
		owned, err := i.ownsBalancer(ctx, client, aws.ToString(balancer.LoadBalancerArn))
		if owned {
			return aws.ToString(balancer.DNSName), nil
		}
		unread = cmp.Or(unread, err)
	}
	return "", unread
}

func (i *inspector) ownsBalancer(ctx context.Context, client *elbv2.Client, arn string) (bool, error) {
	out, err := client.DescribeTags(ctx, &elbv2.DescribeTagsInput{ResourceArns: []string{arn}})
	if IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("reading the tags of %s: %w", arn, err)
	}
	for _, description := range out.TagDescriptions {
		tags := TagMap(description.Tags, func(t elbv2types.Tag) (*string, *string) { return t.Key, t.Value })
		if tags["kubernetes.io/cluster/"+i.cluster.Name] == "owned" {
			return true, nil
		}
	}
	return false, nil
}

// sendKey is a dump.KeySender. With EC2 Instance Connect, an image that has its agent accepts the key for a minute.
func (i *inspector) sendKey(ctx context.Context, instance, user, publicKey string) error {
	cfg, err := i.config(ctx)
	if err != nil {
		return err
	}
	_, err = ec2instanceconnect.NewFromConfig(cfg).SendSSHPublicKey(ctx, &ec2instanceconnect.SendSSHPublicKeyInput{
		InstanceId: &instance, InstanceOSUser: &user, SSHPublicKey: &publicKey,
	})
	if err != nil {
		return fmt.Errorf("sending the key with EC2 Instance Connect: %w", err)
	}
	return nil
}
