package test

import (
	"net"
	"net/netip"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/isolate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/machines"
)

// Azure's metadata address is link-local. The test's own listener stands at each such address of its namespace.
func TestAJobOnAzureAsksNoMetadataAddress(t *testing.T) {
	scenario(t, onAzure.config(), func(w *world) {
		linkLocal := netip.MustParsePrefix("169.254.0.0/16")
		w.check(isolate.AddLocalNetwork(linkLocal))
		listener := must(machines.Listen(w.ctx, 80))(w)

		w.setenv("KOPS_STATE_STORE="+onAzure.store, "KOPS_FEATURE_FLAGS=Azure")
		job := small("--up", "--down", "--cloud-provider=azure", "--ssh-user=", "--create-args="+onAzure.createArgs())
		w.start(job...).expectPassed("Up Down").neverSays(`kops left`)
		w.artifact("*/journal.log")

		// The listener accepts in order, so this connection comes first only if there was no other.
		own := linkLocal.Addr().Next().String()
		must(new(net.Dialer).DialContext(w.ctx, "tcp", own+":80"))(w).Close()
		if asked := machines.LocalHost(must(listener.Accept())(w)); asked != own {
			w.Errorf("a program has connected to %s", asked)
		}
	})
}
