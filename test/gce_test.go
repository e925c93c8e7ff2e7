package test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest2kops/kubetest2-kops/internal/cloud/gce"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/google"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

func TestGCEJobInALeasedProject(t *testing.T) {
	gceScenario(t, sandbox.Config{}, func(w *world) {
		w.start(gceJob("--gcp-project=", "--up", "--down", "--test=kops", "--", "--test-package-marker=stable.txt")...).
			expectPassed("Up Test Down").says(`6 Passed`, `delete cluster: passed`).neverSays(`kops left`)
		w.expectProject("dirty")
		w.artifact("nodes-*/journal.log")
	})
}

func TestGCEWithCloudDNSAndServiceAccounts(t *testing.T) {
	long(t)
	gceScenario(t, sandbox.Config{}, func(w *world) {
		w.setenv("KOPS_STATE_STORE=gs://users")
		job := gceJob("--cluster-name=a."+google.Zone, "--create-args=--zones="+gceZone+" --node-count=1 --dns=public", "--up", "--down")
		w.Faults.Add(fault.DNSNeverWritten, 0)
		w.start(append(job, "--validation-wait=20s")...).expectCause("!Up Down", "permission-denied", `^The role of dns-controller may not call Cloud DNS`)
		w.matches("the sweep", w.artifact("sweep.json"), `"iam-binding"`, `kops-controller.internal`)
		w.expectClean()
		w.expectOnlyListedPermissions()
	})
}

func TestGCEDownWithoutStateOrRecord(t *testing.T) {
	config := withGoogle(t, noBoot())
	scenario(t, config, func(w *world) {
		w.start(gceUnbooted("--up")...).passes()
		w.gceMaker(localName).everything()
		w.deleteObjects(w.buckets())
		w.forgetRecords()
		w.Google.LimitPages(2)
		w.start("kubetest2", "kops", "--cloud-provider=gce", "--gcp-project="+google.Project, "--down").passes().says(`swept \d\d resources without kops`)
		w.expectClean()
		w.expectOnlyListedPermissions()
	})
}

func TestGCEDownTakesTheProjectFromTheRecord(t *testing.T) {
	gceScenario(t, noBoot(), func(w *world) {
		const person = "JOB_NAME= BUILD_ID="
		down := []string{"kubetest2", "kops", "--down", "--dump-timeout=1s", "--cluster-name=" + localName}
		w.as(person, gceUnbooted("--up", "--cluster-name="+localName)...).passes()
		w.gceMaker(localName).everything()
		w.as(person+" XDG_STATE_HOME="+w.home("lost"), append(down, "--cloud-provider=gce")...).fails().says(`give --gcp-project`)
		w.as(person, gceUnbooted("--down")...).passes().says(`! look for other clusters`, localName+` in \S+ may still be running`)
		w.as(person, append(down, "--gcp-project="+google.LeasedProject)...).passes().says(`found no cluster`, `in `+google.Project+` may still be running`)
		w.expectCount("gce-buckets", 1)
		w.as(person, down...).fails().says(`by the sweeper`, `Rule: +delete-failed`)
		w.expectClean()
		w.as(person, append(down, "--gcp-project="+google.Project)...).passes().says(`found no cluster named \S+ on gce`)
	})
}

func TestGCEStrayResourcesFailKopsAndAreSwept(t *testing.T) {
	gceScenario(t, noBoot(), func(w *world) {
		w.start(gceUnbooted("--up")...).passes()
		w.gceMaker(localName).everything()
		w.start(gceUnbooted("--down")...).expectCause("Up !Down", "delete-failed", `cannot see forwarding-rule`).says(`kops left \d+ resources?`)
		w.expectClean()
	})
}

func TestGCESignalDuringUp(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"buckets.insert", "objects.insert", "networks.insert", "disks.setLabels", "instanceTemplates.insert", "instanceGroupManagers.insert", "forwardingRules.setLabels", "instanceGroupManagers.listManagedInstances"} {
		t.Run(method, func(t *testing.T) {
			gceScenario(t, noBoot(), func(w *world) {
				job := w.start(gceUnbooted("--up", "--down")...).until(method, w.holdGoogle(func(c google.Call) bool { return c.Method == method }))
				w.Google.Hold(nil)
				job.signal(syscall.SIGTERM)
				job.expectCause("!Up Down", "aborted")
				w.expectClean()
			})
		})
	}
}

func TestGCEAfterSIGKILL(t *testing.T) {
	t.Parallel()
	kill := func(w *world, method string) {
		job := w.start(append([]string{"kubetest2-kops"}, gceUnbooted("--up", "--down")[2:]...)...)
		job.until(method, w.holdGoogle(func(c google.Call) bool { return c.Method == method })).signal(syscall.SIGKILL)
		job.fails()
		w.Google.Hold(nil)
		w.forgetRecords()
	}
	for _, method := range []string{"objects.insert", "instanceTemplates.insert", "instanceGroupManagers.listManagedInstances"} {
		t.Run("next run/"+method, func(t *testing.T) {
			gceScenario(t, noBoot(), func(w *world) {
				kill(w, method)
				w.start(gceUnbooted("--up", "--down", "--artifacts=next")...).passes().says(`remove earlier run: passed`)
				w.expectClean()
			})
		})
		t.Run("janitor/"+method, func(t *testing.T) {
			gceScenario(t, noBoot(), func(w *world) {
				kill(w, method)
				w.gceJanitor("--yes").passes().says(`spared: it is younger`)
				w.gceJanitor("--older-than=0s").passes().says(`Project `+google.Project+` has 1 e2e`, `has not expired`)
				w.expectCount("gce-buckets", 1)
				w.gceJanitor("--older-than=0s", "--force", "--yes").passes().says(`deleted`)
				w.expectClean()
			})
		})
	}
}

func TestGCEClustersWithSimilarNamesSurvive(t *testing.T) {
	const name = "c.k8s.local"
	gceScenario(t, noBoot(), func(w *world) {
		w.handMadeOnGCE("x-" + name)
		w.gceMaker("x-" + name).everything()
		for _, other := range []string{name + "2", name + "-x"} {
			w.gceMaker(other).withNetwork().everything()
		}
		w.gceMaker("").regional("backendServices", &compute.BackendService{Name: "no-backends-yet"})
		w.check(w.Baseline(w.ctx))

		w.start(gceUnbooted("--cluster-name="+name, "--up")...).passes()
		w.gceMaker(name).everything()
		w.start(gceUnbooted("--cluster-name="+name, "--down", "--sweep=report")...).expectCause("Up !Down", "namesake")
		w.start(gceUnbooted("--cluster-name="+name, "--down")...).passes().says(`kops would also delete`)
		w.expectClean()
	})
}

func TestGCEGivenNetworksSurvive(t *testing.T) {
	t.Parallel()
	for _, network := range []string{"default", kops.Dashed(localName)} {
		t.Run(network, func(t *testing.T) {
			gceScenario(t, noBoot(), func(w *world) {
				if network != "default" {
					w.gceMaker("").add("global/networks", &compute.Network{Name: network})
				}
				w.check(w.Baseline(w.ctx))
				w.start(gceUnbooted("--up", gceArgs+" --network-id="+network)...).passes()
				w.start(gceUnbooted("--down")...).expectPassed("Up Down")
			})
		})
	}
}

func TestGCELaunchFailures(t *testing.T) {
	long(t)
	gceScenario(t, noBoot(fault.InstanceQuota), func(w *world) {
		// Up must not wait for its time limit, which is longer than the scenario's.
		job := gceUnbooted("--up", "--down", "--validation-wait=1h", "--dump-timeout=20s")
		w.start(job...).expectCause("!Up Down", "quota", `^[^\n]*CPUS[^\n]*24[^\n]*`+gceRegion)
		w.matches("the groups' errors", w.artifact("diagnostics/scaling-activities.txt"), `QUOTA_EXCEEDED`)
		w.Faults.Clear(fault.InstanceQuota)
		w.Faults.Add(fault.BadImage, 0)
		w.start(job...).expectCause("!Up Down", "launch-impossible", `images/retired`)
		w.Faults.Clear(fault.BadImage)
		w.start(append(job, gceArgs+" --image=ubuntu-os-cloud/"+google.MissingImage)...).expectCause("!Up Down", "launch-impossible", google.MissingImage)
		w.Google.FailLaunches("ZONE_RESOURCE_POOL_EXHAUSTED", "The zone 'projects/p/zones/"+gceZone+"' does not have enough resources available to fulfill the request.")
		w.start(append(job, "--validation-wait=5s")...).expectCause("!Up Down", "capacity", `^[^\n]*`+gceZone)
		w.expectClean()
	})
}

func TestGCEDumpHasTheConsolesOfMachinesThatNeverJoined(t *testing.T) {
	long(t)
	gceScenario(t, with(fault.NodeNeverJoins), func(w *world) {
		w.start(gceJob("--up", "--down", ampleWait)...).expectCause("!Up Down", "node-not-joined")
		if consoles := w.artifact("diagnostics/console/*.log"); strings.Count(consoles, "Hostname set to <nodes-") != 1 {
			w.Errorf("the consoles are %s", consoles)
		}
		w.expectOnlyListedPermissions()
	})
}

// Down must fail and keep the state while any call is denied, and must lose no proof of ownership meanwhile.
func TestGCEDownWithDeniedCalls(t *testing.T) {
	config := withGoogle(t, noBoot())
	config.Terminate = 100 * time.Millisecond
	scenario(t, config, func(w *world) {
		w.start(gceUnbooted("--up")...).passes()
		w.gceMaker(localName).everything()
		down := gceUnbooted("--down", "--kops-binary-path=/bin/false", "--delete-timeout=8s")
		expectDenial := func(call string) {
			collection, _, _ := strings.Cut(call, ".")
			w.start(down...).fails().says(`Cause: (The credentials may not list|The cloud refused to delete) .*compute\.` + collection).neverSays(`Cause: .*forbidden`)
			w.expectCount("gce-buckets", 1)
		}
		// The network's deletion stays denied throughout, so that the last denial has something to act on.
		allowNetwork := w.inject("deny:compute:networks.delete")
		for _, call := range []string{"instanceTemplates.list", "instanceGroupManagers.delete", "targetPools.delete", "forwardingRules.aggregatedList", "snapshots.list"} {
			allow := w.inject("deny:compute:" + call)
			expectDenial(call)
			allow()
		}
		expectDenial("networks.delete")
		allowNetwork()
		defer w.inject("throttle:compute:*,times=5")()
		w.start(append(down, "--delete-timeout=2m")...).passes()
		w.expectClean()
	})
}

// expectOnlyListedPermissions checks that docs/gce.md names the permission of each call that the deployer has made.
func (w *world) expectOnlyListedPermissions() {
	w.Helper()
	page := string(must(os.ReadFile("../docs/gce.md"))(w))
	var missing []string
	for _, call := range w.Google.Calls() {
		if permission := call.Permission(); strings.Contains(call.Agent, gce.UserAgent) && !listsPermission(page, permission) {
			missing = append(missing, permission)
		}
	}
	if slices.Sort(missing); len(missing) > 0 {
		w.Errorf("docs/gce.md lacks %q", slices.Compact(missing))
	}
}

// listsPermission looks for a table row that has SERVICE.RESOURCE in one cell and the verb in the next.
func listsPermission(page, permission string) bool {
	at := strings.LastIndex(permission, ".")
	return regexp.MustCompile("(?m)^\\|[^|]*`" + regexp.QuoteMeta(permission[:at]) + "`[^|]*\\|[^|]*`" + permission[at+1:] + "`").MatchString(page)
}

func TestGCESecondDownKnowsTheBalancerWhoseFirewallKopsDeleted(t *testing.T) {
	gceScenario(t, noBoot(), func(w *world) {
		w.start(gceUnbooted("--up")...).passes()
		w.gceMaker(localName).externalBalancer()
		allow := w.inject("deny:compute:targetPools.delete")
		w.start(gceUnbooted("--down", "--delete-timeout=20s")...).fails()
		w.expectCount("gce-firewalls", 0)
		allow()
		w.start(gceUnbooted("--down")...).passes()
		w.expectClean()
	})
}
