package test

import (
	"fmt"
	"maps"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	eventtypes "github.com/aws/aws-sdk-go-v2/service/eventbridge/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	dnstypes "github.com/aws/aws-sdk-go-v2/service/route53/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// A maker creates resources with given tags directly in the account, as a controller or a person would.
type maker struct {
	*world
	cfg aws.Config
	ec2 *ec2.Client
	// cluster is part of each resource's name. New resources go into vpc and subnet.
	cluster     string
	tags        map[string]string
	vpc, subnet *string
	serial      *int
}

func (w *world) maker(cluster string, tags map[string]string) maker {
	cfg := moto.Config(region)
	return maker{world: w, cfg: cfg, ec2: ec2.NewFromConfig(cfg), cluster: cluster, tags: tags, serial: new(int)}
}

func must[T any](value T, err error) func(*world) T {
	return func(w *world) T {
		w.Helper()
		w.check(err)
		return value
	}
}

func tagList[T any](tags map[string]string, build func(key, value *string) T) (list []T) {
	for key, value := range tags {
		list = append(list, build(&key, &value))
	}
	return list
}

func (m maker) on(kind ec2types.ResourceType) []ec2types.TagSpecification {
	if len(m.tags) == 0 {
		return nil
	}
	return []ec2types.TagSpecification{{ResourceType: kind, Tags: tagList(m.tags, func(k, v *string) ec2types.Tag { return ec2types.Tag{Key: k, Value: v} })}}
}

func (m maker) name() *string {
	*m.serial++
	return aws.String(fmt.Sprintf("n%d", *m.serial))
}

// network makes a VPC and a subnet with the maker's tags, and returns a maker that builds in them.
func (m maker) network() maker {
	m.vpc = must(m.ec2.CreateVpc(m.ctx, &ec2.CreateVpcInput{CidrBlock: aws.String("10.0.0.0/16"), TagSpecifications: m.on("vpc")}))(m.world).Vpc.VpcId
	m.subnet = must(m.ec2.CreateSubnet(m.ctx, &ec2.CreateSubnetInput{
		VpcId: m.vpc, CidrBlock: aws.String("10.0.0.0/20"), AvailabilityZone: aws.String(region + "a"), TagSpecifications: m.on("subnet"),
	}))(m.world).Subnet.SubnetId
	return m
}

func (m maker) gateway() {
	made := must(m.ec2.CreateInternetGateway(m.ctx, &ec2.CreateInternetGatewayInput{TagSpecifications: m.on("internet-gateway")}))(m.world)
	must(m.ec2.AttachInternetGateway(m.ctx, &ec2.AttachInternetGatewayInput{InternetGatewayId: made.InternetGateway.InternetGatewayId, VpcId: m.vpc}))(m.world)
}

func (m maker) volume() *string {
	return must(m.ec2.CreateVolume(m.ctx, &ec2.CreateVolumeInput{AvailabilityZone: aws.String(m.cfg.Region + "a"), Size: aws.Int32(1), TagSpecifications: m.on("volume")}))(m.world).VolumeId
}

// with returns a maker with more tags, given as alternating keys and values.
func (m maker) with(tags ...string) maker {
	all := map[string]string{}
	maps.Copy(all, m.tags)
	for i := 0; i < len(tags); i += 2 {
		all[tags[i]] = tags[i+1]
	}
	m.tags = all
	return m
}

func (m maker) snapshotOf(volume *string) *string {
	return must(m.ec2.CreateSnapshot(m.ctx, &ec2.CreateSnapshotInput{VolumeId: volume, TagSpecifications: m.on("snapshot")}))(m.world).SnapshotId
}

// object puts a file in a bucket that exists.
func (w *world) object(bucket, key string) {
	must(s3.NewFromConfig(moto.Config(region)).PutObject(w.ctx, &s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: strings.NewReader("x")}))(w)
}

func (m maker) address() *string {
	return must(m.ec2.AllocateAddress(m.ctx, &ec2.AllocateAddressInput{Domain: "vpc", TagSpecifications: m.on("elastic-ip")}))(m.world).AllocationId
}

func (m maker) launchTemplate() *string {
	return must(m.ec2.CreateLaunchTemplate(m.ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: m.name(), TagSpecifications: m.on("launch-template"),
		LaunchTemplateData: &ec2types.RequestLaunchTemplateData{ImageId: aws.String("ami-12345678"), InstanceType: "c5.large"},
	}))(m.world).LaunchTemplate.LaunchTemplateId
}

func (m maker) iamTags() []iamtypes.Tag {
	return tagList(m.tags, func(k, v *string) iamtypes.Tag { return iamtypes.Tag{Key: k, Value: v} })
}

func (m maker) v2Tags() []elbv2types.Tag {
	return tagList(m.tags, func(k, v *string) elbv2types.Tag { return elbv2types.Tag{Key: k, Value: v} })
}

func (m maker) bucket(name string) {
	client := s3.NewFromConfig(m.cfg)
	must(client.CreateBucket(m.ctx, &s3.CreateBucketInput{Bucket: &name, CreateBucketConfiguration: &s3types.CreateBucketConfiguration{LocationConstraint: region}}))(m.world)
	must(client.PutBucketVersioning(m.ctx, &s3.PutBucketVersioningInput{Bucket: &name, VersioningConfiguration: &s3types.VersioningConfiguration{Status: "Enabled"}}))(m.world)
	for range 2 {
		must(client.PutObject(m.ctx, &s3.PutObjectInput{Bucket: &name, Key: aws.String("file"), Body: strings.NewReader("x")}))(m.world)
	}
	if len(m.tags) > 0 {
		tags := tagList(m.tags, func(k, v *string) s3types.Tag { return s3types.Tag{Key: k, Value: v} })
		must(client.PutBucketTagging(m.ctx, &s3.PutBucketTaggingInput{Bucket: &name, Tagging: &s3types.Tagging{TagSet: tags}}))(m.world)
	}
}

const anyPolicy = `{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"}]}`

// recipes create one resource of each taggable kind, along with its dependencies.
var recipes = map[string]func(maker){
	"volume":           func(m maker) { m.volume() },
	"elastic-ip":       func(m maker) { m.address() },
	"launch-template":  func(m maker) { m.launchTemplate() },
	"internet-gateway": func(m maker) { m.network().gateway() },
	"snapshot": func(m maker) {
		m.with("CSIVolumeSnapshotName", "snapshot-1", owner.KeepTag, "false").snapshotOf(m.volume())
	},
	"network-interface": func(m maker) {
		must(m.ec2.CreateNetworkInterface(m.ctx, &ec2.CreateNetworkInterfaceInput{SubnetId: m.subnet, TagSpecifications: m.on("network-interface")}))(m.world)
	},
	"instance": func(m maker) {
		made := must(m.ec2.RunInstances(m.ctx, &ec2.RunInstancesInput{
			ImageId: aws.String("ami-12345678"), MinCount: aws.Int32(1), MaxCount: aws.Int32(1), TagSpecifications: m.on("instance"),
			NetworkInterfaces: []ec2types.InstanceNetworkInterfaceSpecification{{DeviceIndex: aws.Int32(0), SubnetId: m.subnet, DeleteOnTermination: aws.Bool(true)}},
		}))(m.world)
		if *m.serial%2 == 0 {
			must(m.ec2.StopInstances(m.ctx, &ec2.StopInstancesInput{InstanceIds: []string{*made.Instances[0].InstanceId}}))(m.world)
		}
	},
	"autoscaling-group": func(m maker) {
		must(autoscaling.NewFromConfig(m.cfg).CreateAutoScalingGroup(m.ctx, &autoscaling.CreateAutoScalingGroupInput{
			AutoScalingGroupName: m.name(), MinSize: aws.Int32(1), MaxSize: aws.Int32(1), VPCZoneIdentifier: m.subnet,
			LaunchTemplate: &asgtypes.LaunchTemplateSpecification{LaunchTemplateId: m.launchTemplate()},
			Tags: tagList(m.tags, func(k, v *string) asgtypes.Tag {
				return asgtypes.Tag{Key: k, Value: v, PropagateAtLaunch: aws.Bool(true)}
			}),
		}))(m.world)
	},
	"key-pair": func(m maker) {
		must(m.ec2.CreateKeyPair(m.ctx, &ec2.CreateKeyPairInput{KeyName: m.name(), KeyType: "ed25519", TagSpecifications: m.on("key-pair")}))(m.world)
	},
	"nat-gateway": func(m maker) {
		must(m.ec2.CreateNatGateway(m.ctx, &ec2.CreateNatGatewayInput{SubnetId: m.subnet, AllocationId: m.address(), TagSpecifications: m.on("natgateway")}))(m.world)
	},
	"vpc-endpoint": func(m maker) {
		must(m.ec2.CreateVpcEndpoint(m.ctx, &ec2.CreateVpcEndpointInput{VpcId: m.vpc, VpcEndpointType: "Gateway", ServiceName: aws.String("com.amazonaws." + region + ".s3"), TagSpecifications: m.on("vpc-endpoint")}))(m.world)
	},
	"egress-only-gateway": func(m maker) {
		must(m.ec2.CreateEgressOnlyInternetGateway(m.ctx, &ec2.CreateEgressOnlyInternetGatewayInput{VpcId: m.vpc, TagSpecifications: m.on("egress-only-internet-gateway")}))(m.world)
	},
	"route-table": func(m maker) {
		must(m.ec2.CreateRouteTable(m.ctx, &ec2.CreateRouteTableInput{VpcId: m.vpc, TagSpecifications: m.on("route-table")}))(m.world)
	},
	"dhcp-options": func(m maker) {
		must(m.ec2.CreateDhcpOptions(m.ctx, &ec2.CreateDhcpOptionsInput{
			DhcpConfigurations: []ec2types.NewDhcpConfiguration{{Key: aws.String("domain-name"), Values: []string{"example"}}}, TagSpecifications: m.on("dhcp-options"),
		}))(m.world)
	},
	"security-group": func(m maker) { // Two groups that refer to each other.
		var ids [2]*string
		for i := range ids {
			ids[i] = must(m.ec2.CreateSecurityGroup(m.ctx, &ec2.CreateSecurityGroupInput{GroupName: m.name(), Description: m.name(), VpcId: m.vpc, TagSpecifications: m.on("security-group")}))(m.world).GroupId
		}
		for i, id := range ids {
			must(m.ec2.AuthorizeSecurityGroupIngress(m.ctx, &ec2.AuthorizeSecurityGroupIngressInput{
				GroupId: id, IpPermissions: []ec2types.IpPermission{{IpProtocol: aws.String("-1"), UserIdGroupPairs: []ec2types.UserIdGroupPair{{GroupId: ids[1-i]}}}},
			}))(m.world)
		}
	},
	"classic-load-balancer": func(m maker) {
		// Without a group, AWS would make one that has no tags.
		group := must(m.ec2.CreateSecurityGroup(m.ctx, &ec2.CreateSecurityGroupInput{GroupName: m.name(), Description: m.name(), VpcId: m.vpc, TagSpecifications: m.on("security-group")}))(m.world)
		must(elb.NewFromConfig(m.cfg).CreateLoadBalancer(m.ctx, &elb.CreateLoadBalancerInput{
			LoadBalancerName: m.name(), AvailabilityZones: []string{region + "a"}, SecurityGroups: []string{*group.GroupId},
			Listeners: []elbtypes.Listener{{Protocol: aws.String("TCP"), LoadBalancerPort: 80, InstancePort: aws.Int32(80)}},
			Tags:      tagList(m.tags, func(k, v *string) elbtypes.Tag { return elbtypes.Tag{Key: k, Value: v} }),
		}))(m.world)
	},
	"load-balancer": func(m maker) {
		client := elbv2.NewFromConfig(m.cfg)
		must(client.CreateLoadBalancer(m.ctx, &elbv2.CreateLoadBalancerInput{Name: m.name(), Type: "network", Subnets: []string{*m.subnet}, Tags: m.v2Tags()}))(m.world)
		must(client.CreateTargetGroup(m.ctx, &elbv2.CreateTargetGroupInput{Name: m.name(), Protocol: "TCP", Port: aws.Int32(80), VpcId: m.vpc, Tags: m.v2Tags()}))(m.world)
	},
	"iam-role": func(m maker) {
		client, name := iam.NewFromConfig(m.cfg), aws.String(kops.FitName(*m.name()+".kube-system.sa."+m.cluster, 64))
		must(client.CreateRole(m.ctx, &iam.CreateRoleInput{RoleName: name, AssumeRolePolicyDocument: aws.String(anyPolicy), Tags: m.iamTags()}))(m.world)
		must(client.PutRolePolicy(m.ctx, &iam.PutRolePolicyInput{RoleName: name, PolicyName: name, PolicyDocument: aws.String(anyPolicy)}))(m.world)
		must(client.CreateInstanceProfile(m.ctx, &iam.CreateInstanceProfileInput{InstanceProfileName: name, Tags: m.iamTags()}))(m.world)
		must(client.AddRoleToInstanceProfile(m.ctx, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: name, RoleName: name}))(m.world)
	},
	"oidc-provider": func(m maker) {
		must(iam.NewFromConfig(m.cfg).CreateOpenIDConnectProvider(m.ctx, &iam.CreateOpenIDConnectProviderInput{
			Url: aws.String("https://" + *m.name() + ".example/" + m.cluster), ThumbprintList: []string{strings.Repeat("a", 40)}, Tags: m.iamTags(),
		}))(m.world)
	},
	"queue": func(m maker) {
		name := kops.FitName(kops.Dashed(m.cluster), 75) + *m.name()
		must(sqs.NewFromConfig(m.cfg).CreateQueue(m.ctx, &sqs.CreateQueueInput{QueueName: &name, Tags: maps.Clone(m.tags)}))(m.world)
	},
	"event-rule": func(m maker) {
		client, name := eventbridge.NewFromConfig(m.cfg), aws.String(kops.FitName(m.cluster, 40)+"-"+*m.name())
		must(client.PutRule(m.ctx, &eventbridge.PutRuleInput{
			Name: name, EventPattern: aws.String(`{"source": ["aws.ec2"]}`),
			Tags: tagList(m.tags, func(k, v *string) eventtypes.Tag { return eventtypes.Tag{Key: k, Value: v} }),
		}))(m.world)
		must(client.PutTargets(m.ctx, &eventbridge.PutTargetsInput{Rule: name, Targets: []eventtypes.Target{{Id: aws.String("1"), Arn: aws.String("arn:aws:sqs:" + region + ":" + moto.Account + ":q")}}}))(m.world)
	},
}

func (w *world) changeRecord(action dnstypes.ChangeAction, name string, kind dnstypes.RRType, value string) error {
	client := route53.NewFromConfig(moto.Config(region))
	zones := must(awscloud.HostedZones(w.ctx, client, name))(w)
	return awscloud.ErrorOf(client.ChangeResourceRecordSets(w.ctx, &route53.ChangeResourceRecordSetsInput{HostedZoneId: zones[0].Id, ChangeBatch: &dnstypes.ChangeBatch{
		Changes: []dnstypes.Change{{Action: action, ResourceRecordSet: &dnstypes.ResourceRecordSet{
			Name: &name, Type: kind, TTL: aws.Int64(60), ResourceRecords: []dnstypes.ResourceRecord{{Value: &value}},
		}}},
	}}))
}

func (w *world) record(name string, kind dnstypes.RRType, value string) {
	w.Helper()
	w.check(w.changeRecord(dnstypes.ChangeActionUpsert, name, kind, value))
}

// records creates the DNS records that kops and external-dns would create for a cluster.
func (w *world) records(cluster string) {
	claim := `"heritage=external-dns,external-dns/owner=kops-` + cluster + `"`
	for _, host := range []string{"api", "api.internal", "shop"} {
		w.record(host+"."+cluster, "A", "192.0.2.99")
		w.record("a-"+host+"."+cluster, "TXT", claim)
	}
}
