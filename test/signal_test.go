package test

import (
	"syscall"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

func TestSignalsDuringUp(t *testing.T) {
	config := with(fault.DNSNeverWritten)
	config.Terminate = 3 * time.Second
	scenario(t, config, func(w *world) {
		job := w.start(small("--up", "--down", "--test=exec", "--", "true")...).await(`has not written it`)
		job.signal(syscall.SIGINT, syscall.SIGTERM).await(`dump logs: `).signal(syscall.SIGTERM, syscall.SIGHUP)
		job.expectCause("!Up Down", "aborted", `SIG(INT|TERM)`) // Signals that are sent together arrive in any order.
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
	// Each action is the first AWS call that shows that the step has started.
	moments := []struct {
		step, action string
	}{
		{"the checks", "DescribeTags"}, {"creating the stores", "PUT /"}, {"creating the cluster", "DescribeImages"},
		{"the preview", "DescribeKeyPairs"}, {"the start of the update", "CreateVpc"}, {"the end of the update", "CreateAutoScalingGroup"},
		{"the wait", "DescribeScalingActivities"},
	}
	for _, cleaner := range []string{"next run", "janitor"} {
		t.Run(cleaner, func(t *testing.T) {
			long(t, "next_run")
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
						job.await(`create state store: passed`).await(`create discovery store: passed`) // Until a bucket is tagged, only the record identifies it.
					}
					job.signal(syscall.SIGKILL).fails()
					w.expectCases("!Up")
					w.expectTopFinding(w.artifactPath(""), []string{"killed"})
					if cleaner == "janitor" {
						w.forgetRecords()
						w.janitorDeletesAll()
					} else {
						w.briefUp("", unbooted("--up", "--down", "--artifacts=_artifacts")).reachesKops()
					}
					if w.expectClean(); w.Failed() {
						w.Fatalf("after a kill during %s", moment.step)
					}
				}
			})
		})
	}
}
