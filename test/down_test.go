package test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
)

// These scenarios are about what Down looks for, and what it says.

func TestBareDownFindsAnyDefaultName(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		up   string
		args string
		lose func(*world)
	}{
		"lost record":      {"", noDNS, (*world).forgetRecords},
		"truncated record": {"", noDNS, func(w *world) { w.check(os.Truncate(w.recordPath(localName), 40)) }},
		"another domain":   {"KOPS_DNS_DOMAIN=team.example", "--create-args=--node-count=1 --zones=eu-north-1a", (*world).forgetRecords},
	} {
		t.Run(name, func(t *testing.T) {
			long(t, "another_domain")
			scenario(t, noBoot(), func(w *world) {
				w.as(c.up, unbooted("--up", c.args)...).passes()
				c.lose(w)
				w.start(bareDown...).expectPassed("Up Down").says(`Down deleted the cluster e2e-` + jobName + `\.(k8s.local|team.example): \d\d resources`)
			})
		})
	}
}

func TestBareDownLeavesOthersClustersUnderItsDefaultNames(t *testing.T) {
	long(t)
	scenario(t, noBoot(), func(w *world) {
		w.as("BUILD_ID=102", unbooted("--up", noDNS)...).passes()
		w.as("JOB_NAME=other", unbooted("--up", noDNS, "--cluster-name="+clusterName)...).passes()
		w.forgetRecords()
		before := w.inventory()
		w.as("BUILD_ID=101", bareDown...).passes().says(`k8s.local alone.*another build of this job`, `k8s.io alone.*belongs to a run of other`)
		w.expectIntact(before)
		w.as("BUILD_ID=103", bareDown...).passes()
		w.expectCount("vpc", 1)
	})
}

func TestDownSaysWhatItDid(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		w.start(unbooted("--up", noDNS+" --node-count=3", "--cluster-name=blue.k8s.local")...).passes()
		w.maker("", staleTags("bleu.k8s.local", "1")).network()
		w.maker("", staleTags("crimson.k8s.local", "2")).network()
		w.start(append(bareDown, "--cluster-name=blu.k8s.local")...).passes().says(`found no cluster named blu.k8s.local on aws, and deleted 0 resources`,
			`records of other clusters: blue.k8s.local \(aws, job `+jobName, `similar name.*: bleu.k8s.local, blue.k8s.local\n`)
		w.expectMetadata("deleted-resources", "0")

		for _, r := range w.inventory() {
			if r.Kind == "bucket" && strings.HasPrefix(r.ID, owner.BucketPrefix+"discovery") {
				w.object(r.ID, "forgotten/by-kops")
			}
		}
		before, machines := w.inventory(), w.count("instance")
		w.start(append(bareDown, "--cluster-name=blue.k8s.local")...).passes().says(`kops left 1 object in the bucket`,
			`Down deleted the cluster blue.k8s.local: \d+ resources \(\d+ by kops, 2 by the sweeper\)`)
		w.matches("sweep.json", w.artifact("sweep.json"), `"objects": \[\s+"forgotten/by-kops"`)
		// Each machine's root volume and network interface are deleted with it, and Down does not count them.
		gone := slices.DeleteFunc(resourcesExcept(before, w.inventory()), func(r emulated.Resource) bool { return r.Kind == "object" })
		w.expectMetadata("deleted-resources", strconv.Itoa(len(gone)-2*machines))
	})
}

func TestDownGoesWhereATemplatePutTheCluster(t *testing.T) {
	long(t)
	scenario(t, withBucket("team"), func(w *world) {
		w.setenv("KOPS_STATE_STORE=s3://team", "KOPS_DISCOVERY_STORE=", "KOPS="+toolCache.Kops())
		w.script(`$KOPS create cluster --dry-run -o yaml --name=x.k8s.local --zones=eu-north-1a --node-count=1 --kubernetes-version=1.34.3 > template`).passes()
		w.start(unbooted("--up", noDNS, "--cluster-name=x.k8s.local", "--template-path=template")...).passes()
		down := append(bareDown, "--cluster-name=x.k8s.local")
		recipes["snapshot"](w.maker("", map[string]string{ownedTag + "x.k8s.local": "owned"}).in("eu-north-1"))
		allow := w.inject("deny:ec2:DeleteSnapshot")
		w.start(down...).fails().says(`delete cluster: passed`)
		allow()
		w.start(down...).passes()
		w.expectClean()
	})
}

func TestAnotherAccountsBucketStopsNoJob(t *testing.T) {
	long(t)
	scenario(t, noBoot(), func(w *world) {
		w.setenv("BUILD_ID=42")
		w.inject("deny:s3:*,resource=" + owner.BucketPrefix + "state-42.")
		w.start(bareDown...).passes()
		w.start(unbooted("--up", "--down", noDNS+" --stop-here")...).fails().says(`unknown flag: --stop-here`)
		w.expectClean()
	})
}

func TestDownOfABuildWhoseRecordsAreDamaged(t *testing.T) {
	long(t)
	scenario(t, noBoot(), func(w *world) {
		const name = "--cluster-name=named.k8s.local"
		w.as("BUILD_ID=9", unbooted("--up", noDNS+" --stop-here", name)...).fails()
		copies := must(filepath.Glob(filepath.Join(w.recordPath("x"), "../../../runs/*")))(w)
		w.as("BUILD_ID=11", unbooted("--up", noDNS, name)...).passes()
		w.check(os.Truncate(copies[0], 20))
		before := w.inventory()
		w.as("BUILD_ID=9", append(bareDown, name)...).fails().says(`another build of this job`)
		w.expectIntact(before)

		w.forgetRecords()
		w.as("BUILD_ID=11", bareDown...).passes().says(`Down deleted the cluster named.k8s.local`)
		w.expectClean()
	})
}

func TestLeftoversOfAHandMadeCluster(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		// No run would pick this region.
		w.maker("", staleTags("far.k8s.local", "1")).in("eu-north-1").address()
		w.start(append(bareDown, "--cluster-name=far.k8s.local")...).expectPassed("Down")

		w.maker("", awscloud.OwnedTags(localName)).with("k8s.io/etcd/main", "a/a").volume()
		w.start(unbooted("--up", "--down", noDNS)...).fails().says(`in use, and no e2e run made it`)
		w.start(bareDown...).passes().says(`alone`)
		w.expectCount("volume", 1)
	})
}
