// Package compat checks that this code keeps the exported API of the current release, and can read the
// files that the release stored. The release's own code wrote the files in testdata.
package compat

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

// expectWhole checks that value encodes to what the file holds.
func expectWhole(t *testing.T, pattern string, value any) {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	if len(paths) != 1 {
		t.Fatalf("%s matches %q", pattern, paths)
	}
	stored, readErr := os.ReadFile(paths[0])
	got, encodeErr := json.Marshal(value)
	var want bytes.Buffer
	if err := errors.Join(readErr, encodeErr, json.Compact(&want, stored)); err != nil {
		t.Fatal(err)
	}
	if want.String() != string(got) {
		t.Errorf("%s:\ngot  %s\nwant %s", paths[0], got, &want)
	}
}

func TestTheReleasesRecordAndLease(t *testing.T) {
	state, err := filepath.Abs("testdata/state")
	if err != nil {
		t.Fatal(err)
	}
	store, key := record.Open([]string{"XDG_STATE_HOME=" + state}), record.Key{Job: "job", Pull: "3", Build: "7"}
	expectWhole(t, "testdata/state/*/clusters/*/record.json", store.Find(key, ""))
	expectWhole(t, "testdata/state/*/holdings/*.json", store.Reservations(key))
}

func TestTheReleasesSteps(t *testing.T) {
	file, err := step.ReadFile("testdata/artifacts")
	if err != nil {
		t.Fatal(err)
	}
	expectWhole(t, "testdata/artifacts/steps.json", file)
	// The file has no typed causes, so the diagnosis must come from its text.
	d, err := diagnose.Artifacts(t.Context(), "testdata/artifacts")
	if err != nil || len(d.Findings) == 0 || d.Findings[0].Summary != "Machine i-1 did not join the cluster." {
		t.Errorf("got %+v, %v", d, err)
	}
}

func TestTheSecondReleasesFilesMoveIntoTheRecord(t *testing.T) {
	state := t.TempDir()
	if err := os.CopyFS(state, os.DirFS("testdata/bc7597b/state")); err != nil {
		t.Fatal(err)
	}
	store := record.Open([]string{"XDG_STATE_HOME=" + state})
	leased, halfDeleted := store.Load("leased.k8s.local"), store.Load("half-deleted.k8s.local")
	if !leased.Leased || store.Reservations(leased.Key).Lease.Name != leased.Project || halfDeleted.Leased {
		t.Errorf("the leases are lost or invented: %+v, %+v", leased, halfDeleted)
	}
	expectWhole(t, "testdata/bc7597b/state/*/clusters/half-deleted.k8s.local/proofs.json", halfDeleted.Proofs)

	for _, opened := range []record.Record{leased, halfDeleted} {
		asStored := opened
		asStored.Leased, asStored.Proofs = false, nil
		expectWhole(t, "testdata/bc7597b/state/*/clusters/"+opened.Cluster+"/record.json", asStored)

		// The run's copy must serve when the record is lost.
		if err := os.Remove(filepath.Join(store.Dir(opened.Cluster), "record.json")); err != nil {
			t.Fatal(err)
		}
		if err := store.Save(t.Context(), store.Run(opened.Key, opened.Cluster)); err != nil {
			t.Fatal(err)
		}
		saved := store.Load(opened.Cluster)
		saved.Updated = opened.Updated
		if diff := cmp.Diff(opened, saved); diff != "" {
			t.Errorf("%s after it was saved again:\n%s", opened.Cluster, diff)
		}
	}
}

func TestTheSecondReleasesLock(t *testing.T) {
	data, err := os.ReadFile("testdata/bc7597b/store/half-deleted.k8s.local.kubetest2-kops-lock")
	if err != nil {
		t.Fatal(err)
	}
	lock := owner.ParseLock(data)
	if lock.Run != "8-ypqiky" || lock.Job != "failing-job" || lock.Expires.Sub(lock.Created) != 12*time.Hour || lock.InUse(lock.Created) {
		t.Errorf("got %+v", lock)
	}
}
