package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
)

// These scenarios check that the sandbox has what kops' scenario scripts ask of a cloud.

// A g6 has an instance store, which kops maps beside the root volume.
func TestAWSHasWhatTheScriptsAskFor(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		job := []string{
			"--cluster-name=needs.k8s.local", "--skip-dump",
			"--create-args=--zones=" + region + "a --dns=none --node-count=1 --node-size=g6.xlarge" +
				" --image=ssm:/aws/service/canonical/ubuntu/server/24.04/stable/current/amd64/hvm/ebs-gp3/ami-id" +
				" --network-cidr=10.0.0.0/16,10.1.0.0/16,10.2.0.0/16,10.3.0.0/16,10.4.0.0/16,10.5.0.0/16",
			"--control-plane-instance-group-overrides=spec.rootVolume.type=io2",
		}
		w.start(unbooted(append(job, "--up")...)...).passes()

		w.expectCount("instance", 2)
		for _, instance := range must(moto.ReadState(w.ctx))(w).Instances {
			if instance.SSHUser != "ubuntu" {
				w.Errorf("the image of %s has the user %q", instance.Group, instance.SSHUser)
			}
		}
		client := ec2.NewFromConfig(moto.Config(region))
		vpcs := must(client.DescribeVpcs(w.ctx, &ec2.DescribeVpcsInput{Filters: []ec2types.Filter{awscloud.EC2Filter("cidr", "10.0.0.0/16")}}))(w).Vpcs
		if len(vpcs) != 1 || len(vpcs[0].CidrBlockAssociationSet) != 6 {
			w.Errorf("the VPCs are %+v, want one with six CIDRs", vpcs)
		}
		volumes := must(client.DescribeVolumes(w.ctx, &ec2.DescribeVolumesInput{Filters: []ec2types.Filter{awscloud.EC2Filter("volume-type", "io2")}}))(w).Volumes
		if len(volumes) != 1 || aws.ToInt32(volumes[0].Iops) == 0 {
			w.Errorf("the io2 volumes are %+v, want one with its IOPS", volumes)
		}

		const policy = "arn:aws:iam::aws:policy/AmazonEC2ReadOnlyAccess"
		attach := func(arn string) error {
			input := &iam.AttachRolePolicyInput{RoleName: new("nodes.needs.k8s.local"), PolicyArn: &arn}
			return awscloud.ErrorOf(iam.NewFromConfig(moto.Config(region)).AttachRolePolicy(w.ctx, input))
		}
		w.check(attach(policy))
		if err := attach(policy + "Misspelt"); awscloud.ErrorCode(err) != "NoSuchEntity" {
			w.Errorf("attaching a policy that AWS lacks gave %v", err)
		}

		w.start(unbooted(append(job, "--down")...)...).passes()
		w.expectClean()
	})
}

func TestAThousandMachines(t *testing.T) {
	long(t)
	const workers = 1000
	size := fmt.Sprint(" --dns=none --node-count=", workers)
	expectAll := func(w *world, job func(more ...string) []string, createArgs string) {
		tester := []string{"--test=exec", "--", "kubectl", "get", "nodes", "--output=name"}
		call := w.start(job(append([]string{"--up", "--down", "--max-nodes-to-dump=5", createArgs + size}, tester...)...)...).expectPassed("Up Test Down")
		nodes := strings.Count(call.output(), "\nnode/")
		if nodes != workers+1 {
			w.Errorf("the cluster has %d nodes, want %d", nodes, workers+1)
		}
	}
	t.Run("aws", func(t *testing.T) {
		scenario(t, sandbox.Config{}, func(w *world) { expectAll(w, small, "--create-args=--zones="+region+"a") })
	})
	t.Run("gce", func(t *testing.T) {
		gceScenario(t, sandbox.Config{}, func(w *world) { expectAll(w, gceJob, gceArgs) })
	})
}

func TestBoskosHasTheScalabilityProjects(t *testing.T) {
	gceScenario(t, noBoot(), func(w *world) {
		for _, kind := range []string{"scalability-project", "scalability-scale-project"} {
			project := must(w.http("POST", "http://boskos.test-pods.svc.cluster.local/acquire?state=free&dest=busy&owner=job&type="+kind, ""))(w)
			w.matches("the lease", project, `"name":"`+kind+`"`)
			w.gceJanitor("--project=" + kind).passes()
		}
	})
}
