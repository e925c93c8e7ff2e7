package driver

import (
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/record"
)

// withOutage is a roll during which at least one probe fails.
const withOutage = `touch "$HOME/outage"; sleep 1.5; rm "$HOME/outage"`

// expectUpgrade upgrades to 1.34.3 and tests. The call must fail with cause before any test, or pass if that is "".
func (w world) expectUpgrade(roll, limit, cause string) {
	w.t.Helper()
	w.t.Setenv("ROLL", roll)
	w.write("calls", "")
	exit, calls, out := w.run("--upgrade-kubernetes-version="+w.server+"/v1.34.3", "--max-upgrade-disruption="+limit,
		"--skip-storage-migration", "--skip-dump", "--test=sh")
	passed := exit == 0 || strings.Contains(calls, "test") || strings.Contains(calls, "publish")
	if passed != (cause == "") || !strings.Contains(out, cause) {
		w.t.Fatalf("with the limit %q: exit %d after %q, want %q in:\n%s", limit, exit, calls, cause, out)
	}
}

func newOlderWorld(t *testing.T) world {
	w := newWorld(t, "")
	w.write("spec", `"kubernetesVersion": "1.33.4"`)
	return w
}

func TestAnUpgradeThatIsRunAgainKeepsItsOutages(t *testing.T) {
	const exceeded = "Cause: The upgrade's outages took"
	w := newOlderWorld(t)
	w.expectUpgrade(withOutage, "0s", exceeded)
	if exit, _, out := w.run("--test=sh", "--skip-dump", "--artifacts=test"); exit == 0 || !strings.Contains(out, "Cause: No test ran") {
		t.Errorf("a test after the failed upgrade: exit %d:\n%s", exit, out)
	}
	w.expectUpgrade("", "0s", exceeded)
	w.expectUpgrade("", "1h", "")
	w.expectUpgrade("", "0s", exceeded)
}

const unwatched = "A part of the upgrade was not watched"

func TestAResumedUpgradePassesNoLimit(t *testing.T) {
	w := newOlderWorld(t)
	w.expectUpgrade("exit 1", "1h", "roll cluster")
	w.expectUpgrade("", "1h", unwatched)
	w.expectUpgrade("", "1h", unwatched)
	w.expectUpgrade("", "", "")
}

// The record is as a kill leaves it, and as an earlier release wrote it.
func TestAKilledUpgradePassesNoLimit(t *testing.T) {
	w := newWorld(t, "")
	w.upgrade = record.Upgrade{FromKops: "1.36.2", FromKubernetes: "v1.33.4"}
	w.expectUpgrade("", "1h", unwatched)
}
