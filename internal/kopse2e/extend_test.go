package kopse2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

func TestListAndExtendRefuseBeforeAnyCloudCall(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	store := record.Open(os.Environ())
	for _, rec := range []record.Record{
		{Cluster: "leased.k8s.local", Cloud: "gce", Project: "borrowed", StateStore: "gs://store"},
	} {
		rec.RunInfo = owner.RunInfo{Run: "1"}
		err := store.Save(t.Context(), rec)
		if err != nil {
			t.Fatal(err)
		}
	}
	// A list of leases that cannot be read counts as a lease.
	if err := safefile.Write(filepath.Join(store.Dir("leased.k8s.local"), "leases.json"), []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]string{
		"extend":                         "give either --by",
		"extend --by=1h --keep":          "give either --by",
		"extend --by=-1h":                "--by: -1h0m0s does not move",
		"extend leased.k8s.local --keep": "which Boskos leased",
		"list --project=p":               "add --all",
	} {
		var out strings.Builder
		code := Main(strings.Fields(args), nil, &out, &out)
		if code != 1 || !strings.Contains(out.String(), want) {
			t.Errorf("%s: exit code %d, and no %q in %q", args, code, want, out.String())
		}
	}
}
