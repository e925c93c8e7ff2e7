package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/gofrs/flock"

	"github.com/kubetest2kops/kubetest2-kops/internal/cluster/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/util/safefile"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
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
	older, newer := Record{Cluster: "c", RunInfo: owner.RunInfo{Run: "1"}}, Record{Cluster: "c", RunInfo: owner.RunInfo{Run: "2"}}
	check(t, s.Start(t.Context(), older))
	check(t, s.Start(t.Context(), newer))
	check(t, s.Update(t.Context(), older))
	check(t, s.Remove(t.Context(), older))
	if got := s.Load("c").RunInfo.Run; got != "2" {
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

func TestNothingChangesWithoutTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, r := open(t), Record{Cluster: "c", Region: "first"}
		check(t, s.Start(t.Context(), r))
		other := flock.New(filepath.Join(s.root, ".lock"))
		check(t, other.Lock())
		defer other.Close()
		r.Region = "second"
		if s.Update(t.Context(), r) == nil || s.Remove(t.Context(), r) == nil || s.Load("c").Region != "first" {
			t.Errorf("the record is now %+v", s.Load("c"))
		}
	})
}

func TestARunOutlivesItsClustersRecord(t *testing.T) {
	s, ctx := open(t), t.Context()
	first := Record{Cluster: "c", Key: Key{Job: "a", Build: "1"}, RunInfo: owner.RunInfo{Run: "1"}}
	check(t, s.KeepRun(ctx, first))
	check(t, s.Start(ctx, Record{Cluster: "c", Key: Key{Job: "b"}, RunInfo: owner.RunInfo{Run: "2"}}))
	check(t, s.KeepRun(ctx, Record{Cluster: "c", Key: first.Key, NameTaken: true}))
	check(t, s.EndRun(ctx, first.Key, "c", "another"))
	if got := s.Run(first.Key, "c").RunInfo.Run + s.Run(first.Key, "").RunInfo.Run + s.Run(Key{Job: "b"}, "c").RunInfo.Run + s.Run(Key{}, "c").RunInfo.Run; got != "112" {
		t.Errorf("the runs are %q", got)
	}
	check(t, s.EndRun(ctx, first.Key, "c", "1"))
	if got := s.Run(first.Key, "c"); got.Cluster != "" {
		t.Errorf("got %+v", got)
	}
}

func TestOneHolderOfAName(t *testing.T) {
	s := open(t)
	unlock, err := s.LockName("c")
	check(t, err)
	if _, err := s.LockName("c"); !errors.Is(err, ErrNameLocked) {
		t.Errorf("got %v", err)
	}
	unlock()
	unlock, err = s.LockName("c")
	check(t, err)
	unlock()
}

func TestHasReplacedKnowsEachNameOfAFormerKops(t *testing.T) {
	build := release.Release{Version: "1.35.2", BaseURL: "https://example/kops/1.35.2", Marker: "https://example/latest.txt"}
	r := Record{FormerKops: []FormerKops{{Path: "/bin/old"}, {Path: "/run/kops", Build: build}}}
	for name, want := range map[string]bool{
		"/bin/old": true, "v1.35.2": true, build.Marker: true, build.BaseURL + "/": true,
		"": false, "/": false, "/bin/other": false, "1.35.3": false, "https://example/other.txt": false,
	} {
		if got := r.HasReplaced(name); got != want {
			t.Errorf("%q: got %t", name, got)
		}
	}
}
