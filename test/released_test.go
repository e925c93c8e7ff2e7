package test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/inventory"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/google"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/isolate"
)

var released = flag.String("released", "", "the absolute path of a directory that has each release's programs under its commit, which make compat builds")

// A pastRelease is the commit of a release.
type pastRelease string

// firstRelease has no extend command, and stores neither leases.json nor proofs.json.
const firstRelease pastRelease = "c7c168eef6dedb233471269a5f47cbb80db85efe"

// parallelOutside marks a parent of scenarios as parallel, except in their namespaces, where that would forbid Setenv.
func parallelOutside(t *testing.T) {
	if !isolate.Inside() {
		t.Parallel()
	}
}

// eachRelease runs body as a subtest for each release.
func eachRelease(t *testing.T, body func(*testing.T, pastRelease)) {
	t.Helper()
	if *released == "" {
		t.Skip("make compat runs this")
	}
	parallelOutside(t)
	anyCommit := strings.Repeat("[0-9a-f]", len(firstRelease))
	dirs, err := filepath.Glob(filepath.Join(*released, anyCommit))
	if len(dirs) == 0 {
		t.Fatalf("%s has no release: %v", *released, err)
	}
	for _, dir := range dirs {
		commit := filepath.Base(dir)
		t.Run(commit[:7], func(t *testing.T) { body(t, pastRelease(commit)) })
	}
}

// eachLaterRelease is eachRelease without firstRelease.
func eachLaterRelease(t *testing.T, body func(*testing.T, pastRelease)) {
	t.Helper()
	eachRelease(t, func(t *testing.T, r pastRelease) {
		if r == firstRelease {
			t.Skip("the release does not store this")
		}
		body(t, r)
	})
}

func (r pastRelease) program(name string) string { return filepath.Join(*released, string(r), name) }

// runs returns a "kubetest2 kops" command line with the release's deployer in its place.
func (r pastRelease) runs(job []string) []string {
	return append([]string{r.program("kubetest2-kops")}, job[2:]...)
}

// gceStore is the flag for a state store that the release can use in the sandbox.
// firstRelease gives its own bucket no location, which the sandbox's project forbids.
func (r pastRelease) gceStore() string {
	if r == firstRelease {
		return "--env=KOPS_STATE_STORE=gs://users"
	}
	return "--env=KOPS_STATE_STORE="
}

// laterCall has no flags for the cluster, so it depends on what the release stored.
func (w *world) laterCall(flags ...string) *process {
	return w.start(append([]string{"kubetest2", "kops"}, flags...)...)
}

func TestClusterOfARelease(t *testing.T) {
	eachRelease(t, func(t *testing.T, r pastRelease) {
		parallelOutside(t)
		up := []string{"--up", "--kubernetes-version=1.33.4"}
		t.Run("aws", func(t *testing.T) {
			scenario(t, withOlderKubernetes(t, sandbox.Config{}), func(w *world) {
				w.takeOver(r.runs(small(append(up, oneWorker)...)))
			})
		})
		t.Run("gce", func(t *testing.T) {
			gceScenario(t, withOlderKubernetes(t, sandbox.Config{}), func(w *world) {
				w.takeOver(r.runs(gceJob(append(up, gceArgs+" --node-count=1", r.gceStore())...)))
			})
		})
	})
}

// takeOver tests, upgrades, lists and deletes the cluster that the command up creates.
func (w *world) takeOver(up []string) {
	w.setenv("BUILD_ID=1")
	w.start(up...).passes()

	w.laterCall("--test=kops").passes().says(`test-package is v1.33.4`, `6 Passed`)
	w.laterCall("--upgrade-kubernetes-version=1.34.3", quickRoll, "--validation-count=1").passes().says(`every kubelet report v1.34.3`)
	w.start("kops-e2e", "list").passes().says(`(?m)^e2e-` + jobName + `\S+ +(aws|gce/\S+) `)
	w.laterCall("--down").passes()
	w.expectClean()
	w.start("kops-e2e", "list").passes().says(`This machine has no clusters`)
}

// upInLeasedProject has the release create a cluster in Boskos' project, and keep the lease.
func (w *world) upInLeasedProject(r pastRelease) {
	w.Helper()
	w.setenv("BUILD_ID=1", "PROW_JOB_ID=abcd-1")
	w.start(r.runs(gceUnbooted("--up", "--gcp-project=", r.gceStore()))...).passes()
	w.expectProject("busy")
	w.expectCount("gce-networks", 1)
}

func TestLeaseOfARelease(t *testing.T) {
	eachRelease(t, func(t *testing.T, r pastRelease) {
		gceScenario(t, noBoot(), func(w *world) {
			w.upInLeasedProject(r)
			w.laterCall("--down", "--dump-timeout=1s").passes()
			w.expectClean()
			w.expectProject("dirty")
		})
	})
}

func TestLostLeaseOfARelease(t *testing.T) {
	eachLaterRelease(t, func(t *testing.T, r pastRelease) {
		parallelOutside(t)
		// Without the lease file, only leases.json shows that the project was leased.
		for name, fileGone := range map[string]bool{"with the lease file": false, "without it": true} {
			t.Run(name, func(t *testing.T) {
				gceScenario(t, noBoot(), func(w *world) {
					w.upInLeasedProject(r)
					(&leaseWorld{world: w}).loseLease()
					if fileGone {
						w.check(os.RemoveAll(filepath.Join(w.Env.StateDir(), "holdings")))
					}
					w.check(w.Baseline(w.ctx))

					w.laterCall("--down", "--dump-timeout=1s").fails()
					w.expectMetadata("failure-rule", "lease-lost")
					w.expectClean()
					w.expectProject("busy")
				})
			})
		}
	})
}

func TestExtensionOfARelease(t *testing.T) {
	eachLaterRelease(t, func(t *testing.T, r pastRelease) {
		parallelOutside(t)
		t.Run("aws", func(t *testing.T) {
			scenario(t, noBoot(), func(w *world) { w.spareExtended(r, inventory.Account{Cloud: "aws"}, unbooted) })
		})
		t.Run("gce", func(t *testing.T) {
			gceScenario(t, noBoot(), func(w *world) {
				w.spareExtended(r, inventory.Account{Cloud: "gce", Project: google.Project}, gceUnbooted)
			})
		})
	})
}

// spareExtended has the release extend an expired cluster, which only its own run may then delete.
func (w *world) spareExtended(r pastRelease, account inventory.Account, job func(...string) []string) {
	const name = "--cluster-name=" + extendedName
	w.setenv("BUILD_ID=1")
	w.start(r.runs(job("--up", name, "--cluster-ttl=1s"))...).passes()
	w.expectJanitor(account, "would delete")
	w.start(r.program("kops-e2e"), "extend", "--by=30h").passes()

	w.expectJanitor(account, "spared", "--yes")
	// The other job has no record of the cluster, so only the tags can stop it.
	w.as("JOB_NAME=other XDG_STATE_HOME="+w.TempDir(), job("--up", name, "--artifacts=other")...).fails().says(`Rule: +name-taken`)
	w.start("kops-e2e", "list").passes().says(extendedName + ` .* yes .* in (30h0m|29h5\dm) `)
	w.laterCall("--down", "--dump-timeout=1s").passes()
	w.expectClean()
}

func TestFailedDownOfARelease(t *testing.T) {
	eachLaterRelease(t, func(t *testing.T, r pastRelease) {
		gceScenario(t, noBoot(), func(w *world) {
			w.setenv("BUILD_ID=1")
			w.start(r.runs(gceUnbooted("--up"))...).passes()
			w.gceMaker(localName).externalBalancer()
			allow := w.inject("deny:compute:targetPools.delete")
			w.start(r.runs(gceUnbooted("--down", "--delete-timeout=30s"))...).fails()
			allow()
			// With the firewalls gone, only proofs.json ties the Service's pool to the cluster. The other pool is the API's.
			w.expectCount("gce-firewalls", 0)
			w.expectCount("gce-targetPools", 2)

			w.laterCall("--down", "--dump-timeout=1s").passes()
			w.expectClean()
		})
	})
}
