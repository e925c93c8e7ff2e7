package test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// sweepGCE runs a Down in which kops cannot help.
func (w *world) sweepGCE(cluster string) {
	w.Helper()
	w.start(gceUnbooted("--down", "--cluster-name="+cluster, "--kops-binary-path=/bin/false")...).passes()
}

func TestGCESweepTakesExactlyWhatIsOwned(t *testing.T) {
	config := withGoogle(t, sandbox.Config{Terminate: 200 * time.Millisecond})
	config.Google.Operation = 20 * time.Millisecond
	scenario(t, config, func(w *world) {
		for seed := range uint64(8) {
			random := rand.New(rand.NewPCG(seed, 0))
			// Longer names make kops cut and hash more of the names that it derives.
			cluster := fmt.Sprintf("c%d%s.k8s.local", seed, strings.Repeat("x", random.IntN(48)))
			build := func(name string, share float64) {
				m := w.gceMaker(name).withNetwork().withTemplate()
				for _, add := range []func(){m.volume, m.externalBalancer, m.internalBalancer, m.route, m.apiBalancer, m.etcdDisk} {
					if random.Float64() < share {
						add()
					}
				}
			}
			for _, other := range []string{"a" + cluster, "x-" + cluster, "s." + cluster, cluster + "2", cluster + "-x"} {
				build(other, 0.6)
			}
			w.check(w.Baseline(w.ctx))
			build(cluster, 0.8)
			w.Google.LimitPages(3 + random.IntN(30))
			w.sweepGCE(cluster)
			if w.expectClean(); w.Failed() {
				w.Fatalf("seed %d", seed)
			}
		}
	})
}

func BenchmarkScaleOfGCESweep(b *testing.B) {
	for _, resources := range []int{100, 1000} {
		b.Run(fmt.Sprint(resources), func(b *testing.B) {
			measure(b, withGoogle(b, sandbox.Config{}), func(w *world) {
				for _, cluster := range []string{"foreign.k8s.local", "ours.k8s.local"} {
					w.check(w.Baseline(w.ctx))
					m := w.gceMaker(cluster).withNetwork().withTemplate()
					for i := range (resources - 2) / 2 {
						m.add("zones/"+gceZone+"/disks", &compute.Disk{Name: "pvc-" + m.uuid(fmt.Sprint(i)), Labels: map[string]string{"k8s-io-cluster-name": kops.Dashed(cluster)}})
						m.firewall("k8s-fw-a" + m.hex(fmt.Sprint(i), 31))
					}
				}
				start := time.Now()
				w.sweepGCE("ours.k8s.local")
				figure(time.Since(start).Seconds(), "s-down")
				figure(float64(len(w.Google.Calls())), "calls")
				w.expectClean()
			})
		})
	}
}
