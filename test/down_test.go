package test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
)

// These scenarios are about what Down looks for, and what it says.

func TestDownSaysWhatItDid(t *testing.T) {
	long(t)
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
			`Down deleted the cluster blue.k8s.local: \d+ resources \(\d+ by kops, 2 buckets of the run\)`)
		w.matches("sweep.json", w.artifact("sweep.json"), `"objects": \[\s+"forgotten/by-kops"`)
		// Each machine's root volume and network interface are deleted with it, and Down does not count them.
		gone := slices.DeleteFunc(resourcesExcept(before, w.inventory()), func(r emulated.Resource) bool { return r.Kind == "object" })
		w.expectMetadata("deleted-resources", strconv.Itoa(len(gone)-2*machines))
	})
}
