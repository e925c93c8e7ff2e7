package test

import (
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/awsgate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// bareDown runs Down with no flags that identify the cluster.
var bareDown = []string{"kubetest2", "kops", "--down"}

func (w *world) forgetRecords() { w.check(os.RemoveAll(w.home(".local"))) }

func TestStateAndRecordAreLost(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		w.start(unbooted("--up", "--create-args=--topology=private --bastion --node-count=1 "+externalDNS)...).passes()
		left, _, err := w.Changes(w.ctx)
		w.check(err)
		for _, r := range left {
			if bucket, key, _ := awscloud.SplitS3("s3://" + r.ID); r.Kind == "object" {
				must(s3.NewFromConfig(moto.Config(region)).DeleteObject(w.ctx, &s3.DeleteObjectInput{Bucket: &bucket, Key: new(key[:len(key)-1])}))(w)
			}
		}
		w.forgetRecords()
		w.start(bareDown...).expectPassed("Up Down").says(`swept \d\d resources without kops`)
	})
}

// kops exits if it cannot read back a secret that it wrote, and by default its S3 client makes only three attempts.
func TestThrottledStateStore(t *testing.T) {
	long(t)
	scenario(t, noBoot(), func(w *world) {
		var toRefuse, refused atomic.Int32
		w.AWS.Throttle(func(call awsgate.Call) bool {
			if !strings.Contains(call.Action, "/secrets/kubelet") {
				return false
			}
			if strings.HasPrefix(call.Action, "PUT") {
				toRefuse.Store(3)
				return false
			}
			if refused.Load() == toRefuse.Load() {
				return false
			}
			refused.Add(1)
			return true
		})
		w.start(unbooted("--up")...).passes()
		if refused.Load() != 3 {
			w.Errorf("%d reads were refused", refused.Load())
		}
	})
}

func TestStrays(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		job := w.start(unbooted("--up", "--down", "--test=exec", "--", "sh", "-c", "echo waiting; until [ -e go ]; do sleep 0.1; done")...).await(`(?m)^waiting`)
		m := w.maker(clusterName, map[string]string{ownedTag + clusterName: "owned"})
		subnets := must(m.ec2.DescribeSubnets(w.ctx, &ec2.DescribeSubnetsInput{Filters: []types.Filter{awscloud.EC2Filter("tag:KubernetesCluster", clusterName)}}))(w)
		m.subnet = subnets.Subnets[0].SubnetId
		for _, kind := range []string{"snapshot", "elastic-ip", "network-interface", "instance"} {
			recipes[kind](m)
		}
		w.write("go", "")
		job.expectCause("Up Test !Down", "delete-failed", `it is stuck, and cannot see instance`)
		w.expectClean()
		w.matches("sweep.json", w.artifact("sweep.json"), `"volume"`, `"snapshot"`, `"elastic-ip"`, `"instance"`) // kops finds the interface itself.
	})
}

// The time limits here are far longer than a scenario may take.
func TestCredentialsExpireDuringUp(t *testing.T) {
	t.Parallel()
	for _, stopped := range []string{"update cluster", "wait until ready"} {
		t.Run(stopped, func(t *testing.T) {
			long(t, "wait_until_ready")
			scenario(t, noBoot(), func(w *world) {
				job := w.start(small("--up", "--validation-wait=10h", "--dump-timeout=1s")...)
				if stopped == "update cluster" {
					// kops creates the lifecycle hooks after the groups, and retries for as long as the call fails.
					w.AWS.Break(func(call awsgate.Call) bool { return call.Action == "PutLifecycleHook" })
				} else {
					job.await(`update cluster: passed`)
				}
				w.Faults.Add(fault.CredentialsExpire, 0)
				job.expectCause("!Up", "credentials", `no working AWS credentials.*ExpiredToken`)
				if result := w.span("Up / " + stopped).Result; result != step.Failed {
					w.Errorf("%s has %s", stopped, result)
				}
				w.expectNoProcess(`kops (update|validate)`)
			})
		})
	}
}

func TestSweepOnlyReports(t *testing.T) {
	long(t)
	scenario(t, noBoot(), func(w *world) {
		w.start(unbooted("--up")...).passes()
		// On another machine, Up can find the earlier run's state store only by listing the account.
		w.forgetRecords()
		w.AWS.Break(func(call awsgate.Call) bool { return call.App == "" && call.Service == "s3" })
		w.start(unbooted("--up", "--sweep=report")...).fails().says(`kops delete`, `The earlier cluster is not gone`).neverSays(`write record`)
		w.AWS.Break(nil)
		w.start(unbooted("--up", "--sweep=report")...).passes()
		w.expectCount("vpc", 1)
		w.expectCount("bucket", 2)
		w.matches("kops.log", w.artifact("kops.log"), `Deleted cluster: `)

		w.forgetRecords()
		w.start(append(bareDown, "--sweep=report")...).fails().says(`no kops was given`)
		w.expectCount("bucket", 2)

		w.maker(clusterName, map[string]string{ownedTag + clusterName: "owned"}).volume()
		w.start(unbooted("--down", "--sweep=report")...).passes().says(`kops left 1 resource behind`, `they stay`)
		w.expectCount("volume", 1)
		w.expectCount("bucket", 0)
	})
}
