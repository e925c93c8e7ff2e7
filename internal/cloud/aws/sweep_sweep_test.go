package aws

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/aws/smithy-go"
	"pgregory.net/rapid"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sweep"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

func TestKindsComeAfterWhatTheyWaitFor(t *testing.T) {
	for i, k := range kinds {
		for _, name := range k.after {
			if !slices.ContainsFunc(kinds[:i], func(before kind) bool { return before.name == name }) {
				t.Errorf("%s waits for %s, which is not before it", k.name, name)
			}
		}
	}
}

func TestEveryNameThatKopsGivesIsACandidate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cluster := rapid.StringMatching(`[a-z-]{1,63}\.k8s\.local`).Draw(t, "cluster")
		prefix := rapid.StringMatching(`masters\.|nodes\.|[a-z-]{1,63}\.[a-z-]{1,40}\.sa\.`).Draw(t, "prefix")
		if name := kops.FitName(prefix+cluster, maxIAMName); !couldBeNamedFor(name, cluster) {
			t.Fatalf("%s is missed", name)
		}
	})
	long := strings.Repeat("e2e-kops-grid-", 5)
	if couldBeNamedFor(kops.FitName("nodes."+long+"a.k8s.local", maxIAMName), long+"b.k8s.local") {
		t.Error("the sweeper would read the tags of another cluster's role")
	}
}

func TestIsKopsFile(t *testing.T) {
	for path, want := range map[string]bool{
		"config": true, "pki/private/ca/keyset.yaml": true, "openid/v1/jwks": true, ".well-known/openid-configuration": true,
		"discovery/openid/v1/jwks": true, "discovery/c/openid/v1/jwks": true, "discovery/other/openid/v1/jwks": false,
		"": false, "team-notes.txt": false, "config.bak": false, "pki": false, "openid/v1/other": false, "other.example/config": false,
	} {
		if sweep.IsKopsFile("c", path) != want {
			t.Errorf("%q: want %t", path, want)
		}
	}
}

func TestBackupReason(t *testing.T) {
	for keys, isBackup := range map[string]bool{
		"CSIVolumeSnapshotName": false, "Name": true, "CSIVolumeSnapshotName velero.io/pv": true, "CSIVolumeSnapshotName aws:backup:source-resource": true,
	} {
		tags := OwnedTags("c")
		for key := range strings.FieldsSeq(keys) {
			tags[key] = ""
		}
		if (backupReason(tags) != "") != isBackup {
			t.Errorf("%s: got %q", keys, backupReason(tags))
		}
	}
}

func TestForeignTagsOfASnapshot(t *testing.T) {
	s := &scope{Scope: &sweep.Scope{Target: sweep.Target{Cluster: "c", Labels: map[string]string{"team": "blue"}}}}
	for tag, isForeign := range map[string]bool{
		"team=blue": false, "Name=c-dynamic-snapshot-1": false, "ebs.csi.aws.com/cluster-name=c": false, "prow.k8s.io/job=j": false,
		"team=red": true, "audit=": true, "kubernetes.io/cluster/prod=shared": true, "KubernetesCluster=prod": true,
	} {
		tags := owner.RunInfo{Run: "1", Job: "j", Pull: "2", Buckets: "3"}.Tags()
		maps.Copy(tags, OwnedTags("c"))
		key, value, _ := strings.Cut(tag, "=")
		tags[key] = value
		reason := s.foreignTagReason(tags)
		if (reason != "") != isForeign {
			t.Errorf("%s: got %q", tag, reason)
		}
	}
}

func TestWhatKopsDoesNotFind(t *testing.T) {
	onlyOwned := map[string]string{clusterTagPrefix + "c": "owned"}
	for _, c := range []struct {
		kind   string
		tags   map[string]string
		hidden bool
	}{
		{kindInstance, onlyOwned, true}, {kindInstance, OwnedTags("c"), false}, {kindEndpoint, OwnedTags("c"), true},
		{"security-group", onlyOwned, false}, {kindInterface, onlyOwned, false}, {kindNAT, onlyOwned, false}, {"elastic-ip", onlyOwned, false},
	} {
		if isHiddenFromKops(sweep.Resource{Kind: c.kind, Tags: c.tags}, "c") != c.hidden {
			t.Errorf("%s with %v: want hidden = %t", c.kind, c.tags, c.hidden)
		}
	}
	if (Sweeper{}).DeletedByKops(strings.Repeat("c", inQueueName+1), sweep.Gap{Kind: kindQueue}) || !(Sweeper{}).DeletedByKops("c", sweep.Gap{Kind: kindQueue}) || (Sweeper{}).DeletedByKops("c", sweep.Gap{Kind: kindQueue, ID: "q"}) {
		t.Error("kops deletes a queue only if the cluster's name is short, and a queue that is still there it has not deleted")
	}
}

func TestClassify(t *testing.T) {
	for _, c := range []struct {
		kind, code string
		want       sweep.ErrorClass
	}{
		{kindVPC, "UnauthorizedOperation", sweep.Denied}, {"", "AuthFailure", sweep.Denied}, {kindVPC, "AuthFailure", sweep.Transient},
		{kindVPC, "InvalidVpcID.NotFound", sweep.NotFound}, {kindVPC, "DependencyViolation", sweep.InUse}, {kindVPC, "ExpiredToken", sweep.Expired},
		{kindVPC, "RequestExpired", sweep.Expired},
		{kindInstance, "OperationNotPermitted", sweep.Protected}, {kindSnapshot, "InvalidSnapshot.InUse", sweep.Protected},
		{kindSnapshot, "InvalidParameterValue", sweep.Protected}, {kindInterface, "InvalidParameterValue", sweep.Transient},
	} {
		if got, _ := (Sweeper{}).Classify(c.kind, &smithy.GenericAPIError{Code: c.code}); got != c.want {
			t.Errorf("%s of %q: got %d, want %d", c.code, c.kind, got, c.want)
		}
	}
}

func TestTagsAreReadInParallel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &scope{Scope: &sweep.Scope{Target: sweep.Target{Cluster: "ours"}}}
		var reading sync.WaitGroup
		reading.Add(2)
		found, err := s.withTags([]sweep.Resource{{ID: "theirs"}, {ID: "ours"}}, nil, func(id string) (map[string]string, error) {
			reading.Done()
			reading.Wait()
			return OwnedTags(id), nil
		})
		if err != nil || len(found) != 1 || found[0].ID != "ours" {
			t.Errorf("found %v, %v", found, err)
		}
	})
}
