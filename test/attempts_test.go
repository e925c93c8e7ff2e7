package test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/awsgate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

const (
	// anyZone leaves the zones to the deployer.
	anyZone       = "--create-args=--node-count=2 "
	briefShortage = "--capacity-wait=1s"
)

// expectMove checks that metadata.json shows two tries, and returns the zones of the second.
func (w *world) expectMove(reason string, toOtherRegion bool) string {
	w.Helper()
	facts := w.metadata()
	w.expectMetadata("up-attempts", "2")
	w.matches("the reason", facts["first-try-reason"], reason)
	if facts["zones"] == facts["first-try-zones"] || (facts["region"] != facts["first-try-region"]) != toOtherRegion {
		w.Errorf("the cluster moved from %s to %s", facts["first-try-zones"], facts["zones"])
	}
	w.matches("the report", w.artifact("report.html"), `first try, in `+facts["first-try-zones"], `second try was in `+facts["zones"])
	return facts["zones"]
}

func (w *world) recordedZones() string {
	return strings.Join(record.Open(w.Env).Find(record.KeyOf(w.Env), "").Zones, ",")
}

func TestSecondTryInAnotherZone(t *testing.T) {
	scenario(t, with(fault.ZoneExhausted), func(w *world) {
		job := w.start(small("--up", "--down", "--skip-dump", anyZone+externalDNS, briefShortage, "--test=exec", "--", "kubectl", "get", "nodes", "--show-labels")...)
		job.expectPassed("Up Test Down").says(`Ready .*zone=` + w.expectMove(`do not have sufficient`, false))
		if strings.Contains(w.artifact("junit_steps.xml"), "<failure") {
			w.Error("a step counts as a failure")
		}
		if findings := must(diagnose.Artifacts(w.ctx, w.artifactPath("")))(w).Findings; len(findings) > 0 {
			w.Errorf("the artifacts give %+v", findings)
		}
	})
}

func TestSecondTryInAnotherRegion(t *testing.T) {
	long(t)
	scenario(t, noBoot(fault.RegionQuota), func(w *world) {
		w.setenv("BUILD_ID=7") // Each Up then picks the same zones.
		up := append([]string{"kubetest2-kops"}, unbooted("--up", anyZone+externalDNS, briefShortage, ampleWait)[2:]...)

		// A kill while the first try is being removed leaves the record at the first place.
		w.AWS.Hold(func(call awsgate.Call) <-chan struct{} {
			if call.Operation == "DeleteVpc" {
				return w.ctx.Done()
			}
			return nil
		})
		w.start(up...).await(`remove first try / check owner: passed`).signal(syscall.SIGKILL).fails()
		w.AWS.Hold(nil)
		first := w.recordedZones()
		w.expectCount("vpc", 1)

		// The next Up removes the rest, and moves.
		w.start(up...).passes().says(`remove earlier run: passed`)
		w.expectMetadata("first-try-zones", first)
		if second := w.expectMove(`vCPU limit`, true); w.recordedZones() != second {
			w.Errorf("the record has %s, and the cluster is in %s", w.recordedZones(), second)
		}
		w.expectCount("vpc", 1)

		// The buckets are still in the first region.
		w.forgetRecords()
		w.start(unbooted("--down", anyZone+externalDNS, "--skip-dump")...).passes()
		w.expectClean()
	})
}

func TestGCESecondTry(t *testing.T) {
	long(t)
	gceScenario(t, noBoot(fault.RegionQuota), func(w *world) {
		job := gceUnbooted("--up", "--down", "--skip-dump", anyZone+"--gce-service-account=default", briefShortage)
		w.start(append(job, "--gcp-project=")...).expectPassed("Up Down").neverSays(`second try / lease project`)
		w.expectMove(`Quota 'CPUS' exceeded`, true)

		// In a store of the job's own, the second try fails for a reason of its own.
		w.Faults.Clear(fault.RegionQuota)
		w.Faults.Add(fault.ZoneExhausted, 0)
		w.setenv("KOPS_STATE_STORE=gs://users")
		failing := w.start(job...).await(`remove first try / delete cluster: passed`)
		w.Faults.Add(fault.BadImage, 0)
		failing.expectCause("!Up Down", "launch-impossible", `second try: `)
		for _, finding := range failing.findings() {
			if finding.Rule == "capacity" {
				w.Errorf("the first try's failure is still a finding: %+v", finding)
			}
		}
		w.expectMove(`does not have enough resources`, false)
		w.expectClean()
	})
}
