package test

import (
	"path/filepath"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/dump"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

// kopsWithoutListing is a kops whose `toolbox dump` fails, so Up records no SSH user either.
func (w *world) kopsWithoutListing() string {
	script := w.write("kops-without-listing", "#!/bin/sh\n[ \"$1\" != toolbox ] || exit 1\nexec %s \"$@\"\n", toolCache.Kops())
	return "--kops-binary-path=" + script
}

func (w *world) expectJournals(want int) {
	w.Helper()
	var index []dump.Entry
	w.check(safefile.ReadJSON(w.artifactPath(dump.IndexFile), &index))
	for _, entry := range index {
		if entry.Collector == "machine logs" && entry.Result != "complete" {
			w.Errorf("the machines' logs are %s: %s: %v", entry.Result, entry.Reason, entry.Failures)
		}
	}
	journals, err := filepath.Glob(w.artifactPath("*/journal.log"))
	w.check(err)
	if len(journals) != want {
		w.Errorf("the journals are %q, want %d", journals, want)
	}
}

// The machines are private, have no key pair, and have an image whose login is not the default one. The API server is down.
func TestMachineLogsNeedNeitherKopsNorAKeyPair(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		const cluster = "--create-args=--zones=" + region + "a --topology=private --bastion --node-count=1 --dns=none " +
			"--set=cluster.spec.sshKeyName= --node-image=136693071363/debian-12-amd64-*"
		w.start(unbooted("--up", "--down", "--ssh-user=", cluster, w.kopsWithoutListing())...).passes()
		w.expectJournals(3)
		calls := map[string]bool{}
		for _, call := range w.AWS.Calls() {
			calls[call.String()] = true
		}
		if !calls["ec2-instance-connect:SendSSHPublicKey"] {
			w.Error("no key was sent")
		}
		w.expectClean()
	})
}

func TestMachineLogsNeedNoKopsOnGCE(t *testing.T) {
	gceScenario(t, noBoot(), func(w *world) {
		w.start(gceUnbooted("--up", "--down", "--dump-timeout=1m", "--ssh-user=", w.kopsWithoutListing())...).passes()
		w.expectJournals(3)
		w.expectClean()
	})
}
