package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
)

// pausingKops pauses before the command that $PAUSE names, until the file "resume" exists.
const pausingKops = `#!/bin/sh
if [ "$1 $2" = "$PAUSE" ]; then
  touch $HOME/paused
  until [ -e $HOME/resume ]; do sleep 0.1; done
fi
exec %s "$@"
`

const (
	fastHeartbeat = "--boskos-heartbeat-interval=100ms"
	stagingBucket = "leased-staging-abcd users"
	stateBucket   = "leased-state-abcd users"
	bothBuckets   = "leased-staging-abcd " + stateBucket
)

// A leaseWorld has a GCE job, and a Boskos with one project.
type leaseWorld struct {
	*world
	kops, boskos string
	// outage is the status with which every request to Boskos fails, or zero.
	outage atomic.Int32
}

func leaseScenario(t *testing.T, body func(*leaseWorld)) {
	t.Helper()
	scenario(t, withGoogle(t, sandbox.Config{}, "users"), func(base *world) {
		w := &leaseWorld{world: base}
		proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(boskosURL))(base))
		front := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			if status := w.outage.Load(); status != 0 {
				out.WriteHeader(int(status))
				return
			}
			proxy.ServeHTTP(out, r)
		}))
		w.Cleanup(front.Close)
		w.boskos, w.kops = front.URL, w.write("kops", pausingKops, w.write("fake-kops", "%s", fakeKops))
		w.kopsCheckout(w.kops)
		w.setenv("BUILD_ID=7", "PROW_JOB_ID=abcd-1")
		body(w)
	})
}

func (w *leaseWorld) call(more ...string) *process {
	return w.start(otherCloud("gce", w.kops, append([]string{"--boskos-location=" + w.boskos}, more...)...)...)
}

// pausedAt starts a call, and returns when kops is about to run a command.
func (w *leaseWorld) pausedAt(command string, more ...string) *process {
	return w.call(append(more, "--env=PAUSE="+command)...).until("kops paused", func() bool {
		_, err := os.Stat(w.home("paused"))
		return err == nil
	})
}

// reap reclaims the project and frees it, as Boskos' reaper and janitor would. It leaves the buckets.
func (w *leaseWorld) reap() {
	must(w.http("POST", boskosURL+"/reset?type=gce-project&state=busy&dest=free&expire=1ns", ""))(w.world)
}

func (w *leaseWorld) leaseTo(owner string) {
	must(w.http("POST", boskosURL+"/acquire?type=gce-project&state=free&dest=busy&owner="+owner, ""))(w.world)
}

func (w *leaseWorld) loseLease() {
	w.reap()
	w.leaseTo("another-job")
}

func (w *leaseWorld) reservationsFile() string {
	w.Helper()
	files := must(filepath.Glob(filepath.Join(w.Env.StateDir(), "holdings", "*.json")))(w.world)
	if len(files) != 1 {
		w.Fatalf("the lease files are %q, want one", files)
	}
	return files[0]
}

// expectUntouched checks that kops never ran the commands, that the buckets are as given, and that the project is still leased.
func (w *leaseWorld) expectUntouched(buckets string, commands ...string) {
	w.Helper()
	for _, command := range append(commands, "delete cluster") {
		if strings.Contains(w.kopsCalls(), command) {
			w.Errorf("kops ran %q", command)
		}
	}
	if got := w.buckets(); got != buckets {
		w.Errorf("the buckets are %q, want %q", got, buckets)
	}
	w.expectProject("busy")
}

// expectLease checks the project's state in Boskos, and the buckets.
func (w *leaseWorld) expectLease(state, buckets string) {
	w.Helper()
	w.expectProject(state)
	got := w.buckets()
	if got != buckets {
		w.Fatalf("the buckets are %q, want %q", got, buckets)
	}
}

func TestLeaseIsNotTakenByDown(t *testing.T) {
	leaseScenario(t, func(w *leaseWorld) {
		w.call("--down").passes()
		w.expectLease("free", "users")
	})
}

func TestLeaseLastsFromBuildToDown(t *testing.T) {
	leaseScenario(t, func(w *leaseWorld) {
		w.call("--build").passes().says(`staging in gs://leased-staging-abcd/`)
		w.expectLease("busy", stagingBucket)
		w.matches("what is new", fmt.Sprint(w.added()), `gs://leased-staging-abcd roles/storage.objectViewer allUsers`)

		// A Down that comes before Up keeps the build.
		w.call("--down").passes()
		w.expectLease("busy", stagingBucket)

		w.call("--up").passes()
		w.expectLease("busy", bothBuckets)
		w.matches("kops' calls", w.kopsCalls(), `create cluster .*prow_k8s_io_job=`+jobName+`.*--project=leased .*\[gs://leased-state-abcd leased\]`)

		w.call("--down").passes().says(`delete cluster: passed`)
		w.expectLease("dirty", "users")
		w.call("--down").passes()
		w.expectLease("dirty", "users")
	})
}

func TestLeaseIsRenewedDuringTest(t *testing.T) {
	leaseScenario(t, func(w *leaseWorld) {
		w.call("--build", "--up").passes()
		// The test runs for four seconds and then has Boskos reclaim any lease that was not renewed in the last two.
		reap := "sleep 4; curl -sS -XPOST '" + boskosURL + "/reset?type=gce-project&state=busy&dest=dirty&expire=2s'"
		w.call(fastHeartbeat, "--test=exec", "--", "sh", "-c", reap).passes().says(`\{\}`)
		w.expectLease("busy", bothBuckets)
		// Boskos accepts an update only from the owner.
		must(w.http("POST", boskosURL+"/update?name=leased&state=busy&owner="+jobName+"-kubetest2", ""))(w.world)
	})
}

func TestLeaseEndsWithTheJob(t *testing.T) {
	leaseScenario(t, func(w *leaseWorld) {
		expectReleased := func() {
			w.Helper()
			w.expectLease("dirty", "users")
			// Boskos' janitor would free the project.
			must(w.http("POST", boskosURL+"/acquire?type=gce-project&state=dirty&dest=cleaning&owner=janitor", ""))(w.world)
			must(w.http("POST", boskosURL+"/release?name=leased&dest=free&owner=janitor", ""))(w.world)
		}
		w.call("--build", "--env=BREAK=1").fails()
		expectReleased()

		w.setenv("KOPS_STATE_STORE=gs://users")
		w.call("--up", "--down", "--env=BREAK=1").fails()
		expectReleased()
		w.call("--build", "--up", "--down").passes()
		expectReleased()
	})
}

func TestLeaseCannotBeHad(t *testing.T) {
	leaseScenario(t, func(w *leaseWorld) {
		w.call("--up", "--down").passes()
		w.call("--up").fails().says(`leasing "gce-project" from Boskos`, `Boskos has no free resource`)
		w.expectLease("dirty", "users")
	})
}

func TestLeaseLostBetweenCalls(t *testing.T) {
	leaseScenario(t, func(w *leaseWorld) {
		w.call("--build", "--up").passes()
		w.loseLease()
		w.call("--down", "--test=exec", "--", "echo", "the tester", "ran").expectCause("Build Up !Test !Down", "lease-lost").neverSays(`(?m)^the tester ran`)
		// Boskos cannot tell another build of the job from this one.
		w.reap()
		w.leaseTo(jobName + "-kubetest2")
		w.call("--down").fails().says(`Cause: .*lease`)
		w.call("--down", "--gcp-project=leased").fails()
		w.call("--up", "--gcp-project=leased").fails()
		w.expectUntouched(bothBuckets, "toolbox dump")

		w.reap()
		w.call("--up").passes().says(`leased the project leased`)
		w.call("--down").passes()
		w.call("--down").passes()
		w.expectProject("dirty")
	})
}

func TestLeaseLostBeforeUp(t *testing.T) {
	leaseScenario(t, func(w *leaseWorld) {
		w.call("--build").passes()
		w.reap()
		w.call("--down").passes()
		w.call("--up").passes().says(`leased the project leased`)
		w.reap()
		w.call("--up", "--down").passes().says(`leased the project leased`)
		w.expectProject("dirty")
	})
}

func TestLeaseLostDuringBuild(t *testing.T) {
	leaseScenario(t, func(w *leaseWorld) {
		w.write("src/k8s.io/kops/Makefile", "gcs-publish-ci:\n\t@echo making; sleep 3600\n")
		job := w.call("--build", "--up", "--down", fastHeartbeat).await(`(?m)^making`)
		w.loseLease()
		job.expectCause("!Build !Down", "lease-lost")
		w.expectNoProcess(`sleep 3600`)
		w.matches("the buckets", w.buckets(), `^leased-staging-abcd users$`)
		w.expectProject("busy")
	})
}

func TestLeaseLostDuringUp(t *testing.T) {
	leaseScenario(t, func(w *leaseWorld) {
		job := w.pausedAt("update cluster", "--build", "--up", "--down", fastHeartbeat)
		w.loseLease()
		job.expectCause("Build !Up !Down", "lease-lost")
		w.expectUntouched(bothBuckets, "toolbox dump")
	})
}

func TestLeaseLostDuringTest(t *testing.T) {
	leaseScenario(t, func(w *leaseWorld) {
		job := w.call("--up", fastHeartbeat, "--test=exec", "--", "sh", "-c", "echo testing; sleep 3600").await(`(?m)^testing`)
		w.loseLease()
		job.expectCause("Up !Test", "lease-lost")
		w.expectNoProcess(`sleep 3600`)
		w.expectUntouched(stateBucket, "toolbox dump")
	})
}

func TestLeaseLostDuringDump(t *testing.T) {
	leaseScenario(t, func(w *leaseWorld) {
		job := w.pausedAt("toolbox dump", "--build", "--up", "--down")
		w.loseLease()
		w.check(os.WriteFile(w.home("resume"), nil, 0o644))
		job.expectCause("Build Up !Down", "lease-lost")
		w.expectUntouched(bothBuckets)
	})
}

func TestLeaseLostDuringDeletion(t *testing.T) {
	leaseScenario(t, func(w *leaseWorld) {
		job := w.pausedAt("delete cluster", "--build", "--up", "--down", fastHeartbeat)
		w.loseLease()
		job.expectCause("Build Up !Down", "lease-lost")
		w.expectUntouched(bothBuckets)
	})
}

func TestLeaseFileGone(t *testing.T) {
	leaseScenario(t, func(w *leaseWorld) {
		w.call("--up").passes()
		w.check(os.Remove(w.reservationsFile()))
		w.call("--down").expectCause("Up !Down", "lease-lost")
		w.expectUntouched(stateBucket, "toolbox dump")
	})
}

func TestLeaseNotNeededForGivenProject(t *testing.T) {
	leaseScenario(t, func(w *leaseWorld) {
		w.call("--up", "--gcp-project=mine").passes()
		w.call("--down").passes()
		w.matches("kops' calls", w.kopsCalls(), `delete cluster .*\[gs://mine-state-abcd mine\]`)
	})
}

func TestLeaseThroughShortOutage(t *testing.T) {
	leaseScenario(t, func(w *leaseWorld) {
		w.call("--build", "--up").passes()
		w.outage.Store(http.StatusNotFound) // Boskos returns 404 when it cannot read its storage.
		w.call("--down", fastHeartbeat, "--test=exec", "--", "true").passes().says(`delete cluster: passed`)
		if got := w.buckets(); got != "users" {
			w.Errorf("the buckets are %q", got)
		}
	})
}

func TestLeaseThroughLongOutage(t *testing.T) {
	leaseScenario(t, func(w *leaseWorld) {
		w.call("--up").passes()
		var reservations struct {
			Format  int            `json:"format"`
			Lease   map[string]any `json:"lease"`
			UpBegan bool           `json:"upBegan"`
		}
		w.check(json.Unmarshal(must(os.ReadFile(w.reservationsFile()))(w.world), &reservations))
		reservations.Lease["renewed"] = time.Now().Add(-time.Hour)
		w.check(safefile.WriteJSON(w.reservationsFile(), reservations, 0o600))
		w.outage.Store(http.StatusServiceUnavailable)
		w.call("--down").expectCause("Up !Down", "lease-lost")
		w.expectUntouched(stateBucket, "toolbox dump")

		w.outage.Store(0)
		w.call("--down").passes().says(`delete cluster: passed`)
		w.expectProject("dirty")
	})
}

func TestLeaseOfEarlierClusterInUsersStore(t *testing.T) {
	leaseScenario(t, func(w *leaseWorld) {
		w.setenv("KOPS_STATE_STORE=gs://users")
		w.call("--up").passes()
		w.loseLease()
		config := w.write("second.yaml", "resources: [{type: gce-project, state: free, names: [second]}]")
		w.boskos = "http://127.0.0.1:8090"
		w.start(toolCache.Boskos(), "--in_memory", "--config="+config, "--log-level=error", "--port=8090", "--metrics-port=9091", "--pprof-port=6061", "--health-port=8091")
		w.awaitURL(w.boskos+"/metric?type=gce-project", `"free":1`)
		w.call("--up", "--down").expectCause("Up !Up Down", "name-taken", `has not leased`, `--unregister`)
		w.expectUntouched("users", "toolbox dump")
	})
}
