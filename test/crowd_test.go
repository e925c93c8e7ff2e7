package test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/awsgate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
)

// These scenarios are about an account that others use too.

func isOurs(call awsgate.Call, operation string) bool {
	return call.App == awscloud.AppID && call.Operation == operation
}

func TestAFailedListingCostsNeitherTheDumpNorKops(t *testing.T) {
	for name, inject := range map[string]func(*awsgate.Gate, func(awsgate.Call) bool){"throttled": (*awsgate.Gate).Throttle, "broken": (*awsgate.Gate).Break} {
		t.Run(name, func(t *testing.T) {
			long(t, "broken")
			scenario(t, noBoot(), func(w *world) {
				w.start(unbooted("--up", noDNS)...).passes()
				var refusals atomic.Int32
				refusals.Store(map[string]int32{"throttled": 10, "broken": 1}[name])
				inject(w.AWS, func(call awsgate.Call) bool { return isOurs(call, "ListRoles") && refusals.Add(-1) >= 0 })
				w.start(append(bareDown, "--dump-timeout=5s")...).expectPassed("Up Down").says(`delete cluster: passed`)
				w.artifact("cluster.yaml")
			})
		})
	}
}

func TestAnotherJobsBucketFailsNothing(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		w.maker("other", staleTags("other.k8s.local", "1")).bucket(owner.BucketPrefix + "state-other")
		w.check(w.Baseline(w.ctx))
		w.inject("fail:s3:GetBucketTagging,resource=state-other")
		w.start(unbooted("--up", "--down", "--skip-dump", noDNS)...).expectPassed("Up Down")

		w.maker(localName, staleTags(localName, "2")).network()
		w.janitor("--yes", "--account="+moto.Account).fails().says(localName + `.*deleted`)
		w.expectClean()
	})
}

func TestWhatBlocksTheNetworkIsNamed(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		m := w.maker(localName, staleTags(localName, "1")).network()
		options := must(m.ec2.CreateDhcpOptions(w.ctx, &ec2.CreateDhcpOptionsInput{DhcpConfigurations: domainName, TagSpecifications: m.on("dhcp-options")}))(w)
		must(m.ec2.AssociateDhcpOptions(w.ctx, &ec2.AssociateDhcpOptionsInput{VpcId: m.vpc, DhcpOptionsId: options.DhcpOptions.DhcpOptionsId}))(w)
		mount := must(m.ec2.CreateNetworkInterface(w.ctx, &ec2.CreateNetworkInterfaceInput{SubnetId: m.subnet, Description: new("EFS mount target for fs-1")}))(w)
		id := *mount.NetworkInterface.NetworkInterfaceId

		down := unbooted("--down", "--cluster-name="+localName)
		job := w.start(down...).expectCause("!Down", "deletion-blocked", id+`.*EFS mount target for fs-1`)
		job.says(`waiting to delete the subnet`, `dhcp-options .*: it cannot go before the subnet`)
		w.expectCount("network-interface", 1)

		must(m.ec2.DeleteNetworkInterface(w.ctx, &ec2.DeleteNetworkInterfaceInput{NetworkInterfaceId: &id}))(w)
		restore := w.inject("deny:ec2:DeleteVpc")
		w.start(down...).fails().neverSays(`depends on dhcp-options`)
		restore()
		w.start(down...).passes()
		w.expectClean()
	})
}

var domainName = []ec2types.NewDhcpConfiguration{{Key: new("domain-name"), Values: []string{"example"}}}

func TestWhatControllersLeaveIsDeletedOrListed(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		m := w.maker(localName, staleTags(localName, "1")).network()
		group := must(m.ec2.CreateSecurityGroup(w.ctx, &ec2.CreateSecurityGroupInput{GroupName: m.name(), Description: m.name(), VpcId: m.vpc, TagSpecifications: m.on("security-group")}))(w)
		must(m.ec2.CreateNetworkInterface(w.ctx, &ec2.CreateNetworkInterfaceInput{SubnetId: m.subnet, Groups: []string{*group.GroupId}}))(w)
		image := must(m.ec2.RegisterImage(w.ctx, &ec2.RegisterImageInput{Name: new("image")}))(w).ImageId
		must(m.ec2.CreateTags(w.ctx, &ec2.CreateTagsInput{Resources: []string{*image}, Tags: []ec2types.Tag{{Key: new("KubernetesCluster"), Value: new(localName)}}}))(w)
		m.tags = map[string]string{"elbv2.k8s.aws/cluster": localName}
		recipes["load-balancer"](m)
		recipes["security-group"](m)
		m.tags = map[string]string{"ebs.csi.aws.com/cluster": "true"}
		volume := m.volume()

		var kept []string
		for _, r := range w.sweep(localName, sweep.Options{}).Kept {
			kept = append(kept, r.ID)
		}
		w.matches("what is kept", strings.Join(kept, " "), *volume, *image)
		must(m.ec2.DeleteVolume(w.ctx, &ec2.DeleteVolumeInput{VolumeId: volume}))(w)
		w.expectClean()
	})
}

func TestARerunGetsItsSecondTry(t *testing.T) {
	long(t)
	scenario(t, noBoot(fault.RegionQuota), func(w *world) {
		w.setenv("BUILD_ID=7")
		for range 2 {
			w.start(unbooted("--up", "--down", "--skip-dump", "--capacity-wait=1s", "--create-args=--dns=none --node-count=1")...).passes().says(`starting the second try`)
		}
		w.expectClean()
	})
}

func TestKopsSlowListingDoesNotHoldUpTheDeletion(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		const script = `#!/bin/sh
case "$*" in
"toolbox dump"*--dir*) ;;
"toolbox dump"*) until [ -e deleting ]; do sleep 0.1; done; echo 'instances: []'; exit ;;
delete*) touch deleting ;;
esac
exec %s "$@"
`
		w.write("slow-kops", script, toolCache.Kops())
		w.start(unbooted("--up", "--down", noDNS, "--kops-binary-path=./slow-kops", "--dump-timeout=1m")...).expectPassed("Up Down")
		w.matches("the listing", w.artifact("toolbox-dump.yaml"), "instances")
	})
}

func TestAnInterfaceThatMayBeAnothersIsKept(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		m := w.maker(localName, staleTags(localName, "1")).network()
		tag := func(id *string, key, value string) {
			must(m.ec2.CreateTags(w.ctx, &ec2.CreateTagsInput{Resources: []string{*id}, Tags: []ec2types.Tag{{Key: &key, Value: &value}}}))(w)
		}
		attach := func(name string) (group, id *string) {
			input := &ec2.CreateSecurityGroupInput{GroupName: &name, Description: &name, VpcId: m.vpc, TagSpecifications: m.on("security-group")}
			group = must(m.ec2.CreateSecurityGroup(w.ctx, input))(w).GroupId
			made := must(m.ec2.CreateNetworkInterface(w.ctx, &ec2.CreateNetworkInterfaceInput{SubnetId: m.subnet, Groups: []string{*group}}))(w)
			return group, made.NetworkInterface.NetworkInterfaceId
		}
		group, _ := attach("shared")
		tag(group, "kubernetes.io/cluster/other.k8s.local", "shared")
		_, marked := attach("own")
		tag(marked, owner.KeepTag, "true")

		w.start(unbooted("--down", "--cluster-name="+localName)...).fails()
		w.expectCount("network-interface", 2)
	})
}

func TestALeakedInterfaceIsInKopsWay(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		m := w.maker(localName, staleTags(localName, "1")).network()
		must(m.ec2.CreateNetworkInterface(w.ctx, &ec2.CreateNetworkInterfaceInput{SubnetId: m.subnet, TagSpecifications: m.on("network-interface")}))(w)
		must(m.ec2.CreateSubnet(w.ctx, &ec2.CreateSubnetInput{VpcId: m.vpc, CidrBlock: new("10.0.200.0/24")}))(w)
		must(m.ec2.CreateRouteTable(w.ctx, &ec2.CreateRouteTableInput{VpcId: m.vpc}))(w)
		blockers := must(w.awsSweeper().FindBlockers(w.ctx, sweep.Target{Cluster: localName, Regions: []string{region}}))(w)
		w.matches("what is in the way", fmt.Sprint(blockers.InTheWay), "eni-", "subnet-", "rtb-")
	})
}
