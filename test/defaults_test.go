package test

import (
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

func TestTheConfiguredRegionIsObeyed(t *testing.T) {
	scenario(t, noBoot(fault.RegionQuota), func(w *world) {
		// Up picks this region only when it is told to.
		const unusual = "eu-south-1"
		w.check(safefile.Write(w.home(".aws", "config"), []byte("[default]\nregion = "+unusual+"\n"), 0o600))
		job := unbooted("--up", "--down", "--skip-dump", "--create-args=--node-count=1 --dns=none", "--capacity-wait=1s", "--validation-wait=8s")
		w.start(job...).expectCause("!Up Down", "quota")
		w.expectMetadata("region", unusual)
		w.matches("no-second-try", w.metadata()["no-second-try"], `AWS_REGION or the AWS profile names the region `+unusual)
		w.expectClean()
	})
}
