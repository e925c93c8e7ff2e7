package test

import (
	"encoding/json"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/kubetest2kops/kubetest2-kops/internal/awsx"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/moto"
)

// bareDown is a Down that is told nothing about the cluster.
var bareDown = []string{"kubetest2", "kops", "--down"}

func (w *world) forgetRecords() { w.check(os.RemoveAll(w.home(".local"))) }

func (w *world) janitor(more ...string) *process {
	return w.start(append([]string{"kops-e2e", "janitor"}, more...)...)
}

func (w *world) janitorDeletesAll() {
	w.Helper()
	w.janitor("--older-than=0s", "--yes", "--account="+moto.Account).passes()
}

func TestSeparateUpAndDown(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		w.start(unbooted("--up", "--create-args=--dns=none --node-count=1")...).passes()
		w.expectCount("instance", 2)
		w.start(bareDown...).expectPassed("Up Down").says(`delete cluster: passed`)
		w.start(bareDown...).expectPassed("Up Down Down")
	})
}

func TestStateAndRecordAreLost(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		w.start(unbooted("--up", "--create-args=--topology=private --bastion --node-count=1 "+externalDNS)...).passes()
		left, _, err := w.Changes(w.ctx)
		w.check(err)
		for _, r := range left {
			if bucket, key, _ := awsx.SplitS3("s3://" + r.ID); r.Kind == "object" {
				must(s3.NewFromConfig(moto.Config(region)).DeleteObject(w.ctx, &s3.DeleteObjectInput{Bucket: &bucket, Key: new(key[:len(key)-1])}))(w)
			}
		}
		w.forgetRecords()
		w.start(bareDown...).expectPassed("Up Down").says(`swept \d\d resources without kops`)
	})
}

func TestDownWithoutKops(t *testing.T) {
	config := noBoot()
	config.Buckets = []string{"mine"}
	scenario(t, config, func(w *world) {
		w.setenv("KOPS_STATE_STORE=s3://mine", "KOPS_DISCOVERY_STORE=")
		w.start(unbooted("--up")...).passes()
		w.forgetRecords()
		w.start(append(bareDown, "--kops-version=file:///nowhere/1.36.2")...).expectPassed("Up Down").says(`cannot get kops`)
	})
}

func TestSignalsDuringUp(t *testing.T) {
	config := with(fault.DNSNeverWritten)
	config.Terminate = 3 * time.Second
	scenario(t, config, func(w *world) {
		job := w.start(small("--up", "--down", "--test=exec", "--", "true")...).await(`has not written it`)
		job.signal(syscall.SIGINT, syscall.SIGTERM).await(`dump logs: `).signal(syscall.SIGTERM, syscall.SIGHUP)
		job.expectCause("!Up Down", "aborted", `SIGINT`)
		w.artifact("cluster.yaml")
		w.expectClean()
		w.expectNoProcess(`kops (create|update|validate|delete|toolbox)`)
	})
}

func TestSignalDuringTests(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		tester := w.write("test.sh", "#!/bin/sh\ntrap '' TERM\nsleep 4242 &\necho testing\nwait\n")
		args := unbooted("--up", "--down", "--grace-period=60s", "--test=exec", "--", tester)
		job := w.start(append([]string{"kubetest2-kops"}, args[2:]...)...).await(`(?m)^testing`).signal(syscall.SIGTERM)
		if job.expectCause("Up !Test Down", "aborted").wait() != 128+int(syscall.SIGTERM) {
			w.Errorf("exit %d", job.wait())
		}
		w.expectClean()
		w.expectNoProcess(`sleep 4242|test\.sh`)
	})
}

func TestDeadlineWithoutDownDeletesNothing(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		w.start(unbooted("--up")...).passes()
		w.start(unbooted("--deadline=3s", "--test=exec", "--", "sleep", "600")...).expectCause("Up !Test", "deadline")
		w.expectCount("instance", 3)
		w.artifact("cluster.yaml") // A failed run is dumped.
	})
}

func TestKilledDuringEachStep(t *testing.T) {
	t.Parallel()
	called := func(action string) func(*process, int) bool {
		return func(p *process, since int) bool {
			for _, call := range p.w.AWS.Calls()[since:] {
				if len(call.Action) >= len(action) && call.Action[:len(action)] == action {
					return true
				}
			}
			return false
		}
	}
	// Each is the first call that shows the step to be under way.
	moments := []struct {
		step, action string
	}{
		{"the checks", "DescribeTags"}, {"creating the stores", "PUT /"}, {"creating the cluster", "DescribeImages"},
		{"the preview", "DescribeKeyPairs"}, {"the start of the update", "CreateVpc"}, {"the end of the update", "CreateAutoScalingGroup"},
		{"the wait", "DescribeScalingActivities"},
	}
	for _, cleaner := range []string{"next run", "janitor"} {
		t.Run(cleaner, func(t *testing.T) {
			scenario(t, noBoot(fault.InstanceQuota), func(w *world) {
				for i, moment := range moments {
					if i == 5 {
						w.Faults.Clear(fault.InstanceQuota)
					} else {
						w.Faults.Add(fault.InstanceQuota, 0)
					}
					since := len(w.AWS.Calls())
					job := w.start(append([]string{"kubetest2-kops"}, unbooted("--up", "--down")[2:]...)...)
					job.until(moment.step, func() bool { return called(moment.action)(job, since) })
					if cleaner == "janitor" && moment.action == "PUT /" {
						job.await(`create state store: passed`).await(`create discovery store: passed`) // Only the record knows a bucket that has no tags yet.
					}
					job.signal(syscall.SIGKILL).fails()
					w.expectCases("!Up")
					if cleaner == "janitor" {
						w.forgetRecords()
						w.janitorDeletesAll()
					} else {
						// This run gets as far as kops, which refuses the flag.
						w.start(unbooted("--up", "--down", smallArgs+" --stop-here")...).fails().says(`unknown flag: --stop-here`)
					}
					if w.expectClean(); w.Failed() {
						w.Fatalf("after a kill during %s", moment.step)
					}
				}
			})
		})
	}
}

func TestKopsCrashesInCreate(t *testing.T) {
	scenario(t, noBoot(fault.KopsCrashesInCreate), func(w *world) {
		w.start(unbooted("--up", "--down")...).expectCause("!Up Down", "kops-crashed", `\$ .*kops update cluster`)
		w.expectClean()
	})
}

func TestKopsCrashesInDelete(t *testing.T) {
	config := noBoot(fault.KopsCrashesInDelete)
	config.Terminate = 2 * time.Second
	scenario(t, config, func(w *world) {
		w.start(unbooted("--up", "--down")...).expectPassed("Up Down").says(`kops left \d+ resources behind`)
	})
}

func TestThrottled(t *testing.T) {
	scenario(t, with(fault.Throttling), func(w *world) {
		w.start(small("--up", "--down")...).expectPassed("Up Down")
	})
}

func TestStrays(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		job := w.start(unbooted("--up", "--down", "--test=exec", "--", "sh", "-c", "echo waiting; until [ -e go ]; do sleep 0.1; done")...).await(`(?m)^waiting`)
		m := w.maker(clusterName, map[string]string{ownedTag + clusterName: "owned"})
		subnets := must(m.ec2.DescribeSubnets(w.ctx, &ec2.DescribeSubnetsInput{Filters: []types.Filter{awsx.Filter("tag:KubernetesCluster", clusterName)}}))(w)
		m.subnet = subnets.Subnets[0].SubnetId
		for _, kind := range []string{"snapshot", "elastic-ip", "network-interface", "instance"} {
			recipes[kind](m)
		}
		w.write("go", "")
		job.expectPassed("Up Test Down")
		w.matches("sweep.json", w.artifact("sweep.json"), `"volume"`, `"snapshot"`, `"elastic-ip"`, `"instance"`) // kops finds the interface itself.
	})
}

func TestBlockedDeletion(t *testing.T) {
	scenario(t, noBoot(fault.DeletionBlocked), func(w *world) {
		w.start(unbooted("--up", "--down", "--delete-timeout=20s")...).expectCause("Up !Down", "deletion-blocked", `remain:\n +vpc vpc-.*DependencyViolation`)
		w.expectCount("bucket", 0)
		w.Faults.Clear(fault.DeletionBlocked)
		w.start(bareDown...).passes()
		w.expectClean()
	})
}

func TestCredentialsExpire(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		w.start(unbooted("--up")...).passes()
		w.Faults.Add(fault.CredentialsExpire, 0)
		w.start(bareDown...).expectCause("Up !Down", "credentials", `ExpiredToken`)
	})
}

func TestSweepOnlyReports(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		w.start(unbooted("--up")...).passes()
		w.maker(clusterName, map[string]string{ownedTag + clusterName: "owned"}).volume()
		w.start(append(bareDown, "--sweep=report")...).passes().says(`kops left 1 resources behind`)
		w.expectCount("volume", 1)
		w.expectCount("bucket", 0)
	})
}

func TestJanitor(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		old, recent := "20200101t000000z", time.Now().UTC().Format("20060102t150405z")
		stray := func(name string, tags ...string) {
			m := w.maker(name, map[string]string{"KubernetesCluster": name})
			for i := 0; i < len(tags); i += 2 {
				m.tags[tags[i]] = tags[i+1]
			}
			m.address()
		}
		stray("hand-made.k8s.local")
		stray("young.k8s.local", "kubetest2-kops-run", "1", "kubetest2-kops-created", recent)
		stray("kept.k8s.local", "kubetest2-kops-run", "2", "kubetest2-kops-created", old, "kubetest2-kops-keep", "true")
		stray("undated.k8s.local", "group", "sig-cluster-lifecycle", "subproject", "kops")
		w.check(w.Baseline(w.ctx))
		stray("old.k8s.local", "kubetest2-kops-run", "3", "kubetest2-kops-created", old, "kubetest2-kops-job", "nightly")

		w.janitor().passes().says(`old.k8s.local +eu-west-1 +\d+h\d+m +nightly +0 +1 +would delete`, `young.* spared: it is younger`,
			`kept.* spared: it is tagged`, `undated.* spared: its age is unknown`).neverSays(`hand-made`)
		w.janitor("--yes").fails().says(`--yes needs --account`)
		w.janitor("--yes", "--account=000000000000").fails().says(`the credentials are those of`)
		w.janitor("--yes", "--account="+moto.Account, "--regions=us-west-2").passes()
		w.expectCount("elastic-ip", 1)
		var result struct {
			Clusters []struct{ Name, Action string }
		}
		w.check(json.Unmarshal([]byte(w.janitor("--yes", "--account="+moto.Account, "-o", "json").passes().output()), &result))
		if len(result.Clusters) != 4 || result.Clusters[1].Action != "deleted" {
			w.Errorf("got %+v", result)
		}
		w.expectClean()
	})
}
