package record

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

func open(t *testing.T) Store { return Open([]string{"XDG_STATE_HOME=" + t.TempDir()}) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFormat1OpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/format1.json")
	check(t, err)
	s := open(t)
	check(t, safefile.Write(filepath.Join(s.Dir("e2e-job.example"), fileName), stored, 0o600))
	got, err := json.Marshal(s.Find(Key{Job: "job", Pull: "3", Build: "7"}))
	check(t, err)
	var want bytes.Buffer
	check(t, json.Compact(&want, stored))
	if want.String() != string(got) {
		t.Errorf("got  %s\nwant %s", got, &want)
	}
}

func TestAnOlderRunLeavesANewerRecordAlone(t *testing.T) {
	s := open(t)
	older, newer := Record{Cluster: "c", Stamp: owner.Stamp{Run: "1"}}, Record{Cluster: "c", Stamp: owner.Stamp{Run: "2"}}
	check(t, s.Start(t.Context(), older))
	check(t, s.Start(t.Context(), newer))
	check(t, s.Update(t.Context(), older))
	check(t, s.Remove(t.Context(), older))
	if got := s.Load("c").Stamp.Run; got != "2" {
		t.Errorf("the record is that of run %q", got)
	}
	check(t, s.Remove(t.Context(), newer))
	if got := s.Load("c"); got.Cluster != "" {
		t.Errorf("got %+v", got)
	}
}

func TestFindWithoutABuildPassesOverNamedAndDamagedRecords(t *testing.T) {
	s := open(t)
	check(t, s.Start(t.Context(), Record{Cluster: "default"}))
	check(t, s.Start(t.Context(), Record{Cluster: "precious", Named: true}))
	check(t, safefile.Write(filepath.Join(s.Dir("damaged"), fileName), []byte("{"), 0o600))
	if got := s.Find(Key{}).Cluster; got != "default" {
		t.Errorf("found %q", got)
	}
}
