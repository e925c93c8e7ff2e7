package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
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
	got, err := json.Marshal(s.Find(Key{Job: "job", Pull: "3", Build: "7"}, ""))
	check(t, err)
	var want bytes.Buffer
	check(t, json.Compact(&want, stored))
	if want.String() != string(got) {
		t.Errorf("got  %s\nwant %s", got, &want)
	}
}

func runOf(job, run string) Record {
	return Record{Cluster: "c", Key: Key{Job: job}, RunInfo: owner.RunInfo{Run: run}}
}

func TestAnEarlierCallDoesNotUndoALaterUp(t *testing.T) {
	for _, laterJob := range []string{"a", "b"} {
		s, ctx := open(t), t.Context()
		older, newer := runOf("a", "1"), runOf(laterJob, "2")
		check(t, s.Save(ctx, older))
		check(t, s.End(ctx, older))
		check(t, s.Save(ctx, newer))
		check(t, s.Save(ctx, older))
		check(t, s.End(ctx, older))
		for _, got := range []Record{s.Load("c"), s.Run(newer.Key, "c"), s.Find(newer.Key, "")} {
			if got.RunInfo.Run != "2" || got.Deleted {
				t.Errorf("after an Up of the job %s: got %+v", laterJob, got)
			}
		}
		check(t, s.End(ctx, newer))
		if s.Load("c").Cluster != "" || s.Run(newer.Key, "c").RunInfo.Run != "2" {
			t.Errorf("the record is %+v, and the run's copy %+v", s.Load("c"), s.Run(newer.Key, "c"))
		}
	}
}

func TestAnEarlierCallDoesNotUndoADown(t *testing.T) {
	s, ctx := open(t), t.Context()
	r := runOf("a", "1")
	r.SpecWritten = time.Now()
	r.TagsRemoved = true
	check(t, s.Save(ctx, r))
	check(t, s.End(ctx, r))
	check(t, s.Save(ctx, r))
	if len(s.All()) > 0 {
		t.Errorf("the record is back: %+v", s.All())
	}
	ended := s.Run(r.Key, "c")
	if !ended.Deleted || ended.HasCluster() || ended.RunInfo.Run != "1" {
		t.Errorf("the run's copy is %+v", ended)
	}
	if ended.TagsRemoved || ended.WroteSpec(time.Time{}) {
		t.Errorf("the ended run still claims a spec without tags: %+v", ended)
	}
}

func TestFindWithoutABuildPassesOverNamedAndDamagedRecords(t *testing.T) {
	s := open(t)
	check(t, s.Save(t.Context(), Record{Cluster: "default", RunInfo: owner.RunInfo{Run: "1"}}))
	check(t, s.Save(t.Context(), Record{Cluster: "precious", RunInfo: owner.RunInfo{Run: "2"}, Named: true}))
	check(t, safefile.Write(filepath.Join(s.Dir("damaged"), fileName), []byte("{"), 0o600))
	got := s.Find(Key{}, "").Cluster
	if got != "default" {
		t.Errorf("found %q", got)
	}
}

func TestFindPrefersTheLatestRunThatHasACluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t)
		for _, r := range []Record{
			{Cluster: "z-first", Cloud: "aws"},
			{Cluster: "second", Cloud: "gce"},
			{Cluster: "a-ended", Cloud: "aws", Deleted: true},
			{Cluster: "ended", Cloud: "azure", Deleted: true},
		} {
			time.Sleep(time.Second)
			r.RunInfo.Run = r.Cluster
			check(t, s.Save(t.Context(), r))
		}
		for cloud, want := range map[string]string{"": "second", "aws": "z-first", "azure": "ended", "digitalocean": ""} {
			got := s.Find(Key{}, cloud).Cluster
			if got != want {
				t.Errorf("on %q: found %q, want %q", cloud, got, want)
			}
		}
	})
}

func TestNothingChangesWithoutTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, r := open(t), runOf("a", "1")
		r.Region = "first"
		check(t, s.Save(t.Context(), r))
		other := flock.New(filepath.Join(s.root, ".lock"))
		check(t, other.Lock())
		defer other.Close()
		r.Region = "second"
		saveErr := s.Save(t.Context(), r)
		endErr := s.End(t.Context(), r)
		if !errors.Is(saveErr, ErrLocked) || !errors.Is(endErr, ErrLocked) || s.Load("c").Region != "first" {
			t.Errorf("got %v and %v, and the record is now %+v", saveErr, endErr, s.Load("c"))
		}
	})
}

func TestARunOutlivesItsClustersRecord(t *testing.T) {
	s, ctx := open(t), t.Context()
	first, second := runOf("a", "1"), runOf("b", "2")
	check(t, s.Save(ctx, first))
	check(t, s.End(ctx, first))
	check(t, s.Save(ctx, second))
	check(t, s.Save(ctx, Record{Cluster: "c", Key: Key{Job: "refused"}, NameTaken: true}))
	check(t, s.Save(ctx, Record{Cluster: "c", Key: second.Key, NameTaken: true}))
	for job, want := range map[string]string{"a": "1", "b": "2", "refused": "", "": ""} {
		got := s.Run(Key{Job: job}, "c")
		if got.RunInfo.Run != want || got.NameTaken != (job == "refused") {
			t.Errorf("the run of the job %q is %+v", job, got)
		}
	}
}

func TestOnlyTheCopiesOfLongExpiredRunsArePruned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t)
		for _, r := range []Record{
			{Cluster: "expired", RunInfo: owner.RunInfo{Run: "1", Expires: time.Now()}},
			{Cluster: "extended", RunInfo: owner.RunInfo{Run: "2", Expires: time.Now().Add(runLifetime)}},
			{Cluster: "kept", RunInfo: owner.RunInfo{Run: "3"}, Kept: true},
		} {
			check(t, s.Save(t.Context(), r))
		}
		time.Sleep(runLifetime + time.Hour)
		check(t, s.Save(t.Context(), Record{Cluster: "new"}))
		var names []string
		for _, r := range s.copies() {
			names = append(names, r.Cluster)
		}
		slices.Sort(names)
		if !slices.Equal(names, []string{"extended", "kept", "new"}) {
			t.Errorf("the copies are %q", names)
		}
	})
}

func TestADirectoryStaysWhileARunHasTheCluster(t *testing.T) {
	s, r := open(t), runOf("a", "1")
	check(t, s.Save(t.Context(), r))
	check(t, s.RemoveDir("c"))
	if !s.Load("c").HasCluster() {
		t.Error("the record is gone")
	}
	check(t, s.End(t.Context(), r))
	check(t, s.RemoveDir("c"))
	_, err := os.Stat(s.Dir("c"))
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the directory stays: %v", err)
	}
}

func TestOneHolderOfAName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t)
		unlock, err := Lock(t.Context(), s.NameLock("c"), time.Second)
		check(t, err)
		_, err = Lock(t.Context(), s.NameLock("c"), time.Second)
		if !errors.Is(err, ErrLocked) {
			t.Errorf("got %v", err)
		}
		time.AfterFunc(time.Second, unlock)
		unlockAgain, err := Lock(t.Context(), s.NameLock("c"), time.Minute)
		check(t, err)
		unlockAgain()
	})
}

func TestWroteSpec(t *testing.T) {
	written := time.Date(2026, 8, 1, 12, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		written, created time.Time
		want             bool
	}{
		"created while kops ran":     {written, written.Add(-time.Minute), true},
		"created as kops ended":      {written, written, true},
		"replaced, without a time":   {written, time.Time{}, true},
		"created afterwards":         {written, written.Add(time.Second), false},
		"created long before":        {written, written.Add(-time.Hour), false},
		"never written":              {time.Time{}, written, false},
		"never written, and no time": {time.Time{}, time.Time{}, false},
	} {
		got := Record{SpecWritten: c.written}.WroteSpec(c.created)
		if got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestHasReplacedKnowsEachNameOfAFormerKops(t *testing.T) {
	build := release.Release{Version: "1.35.2", BaseURL: "https://example/kops/1.35.2", Marker: "https://example/latest.txt"}
	r := Record{FormerKops: []FormerKops{{Path: "/bin/old"}, {Path: "/run/kops", Build: build}, {Build: release.Release{Marker: release.KopsMarker("1.34")}}}}
	for name, want := range map[string]bool{
		"/bin/old": true, "v1.35.2": true, build.Marker: true, build.BaseURL + "/": true, "v1.34": true,
		"stable": false, "": false, "/": false, "/bin/other": false, "1.35.3": false, "https://example/other.txt": false,
	} {
		if got := r.HasReplaced(name); got != want {
			t.Errorf("%q: got %t", name, got)
		}
	}
}
