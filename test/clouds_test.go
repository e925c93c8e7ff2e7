package test

import (
	"os"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
)

// standInKops keeps one cluster for each state store in a file, since nothing plays GCE's, Azure's or DigitalOcean's API.
const standInKops = `#!/bin/sh
echo "$* [$KOPS_STATE_STORE $GCP_PROJECT]" >> $HOME/calls
name=${3#--name=} spec=$HOME/cluster-$(basename "$KOPS_STATE_STORE")
case "$1 $2" in
"version ") echo "Client version: 1.36.2";;
"create cluster") test -z "$BREAK" || exit 1
  run=$(echo "$*" | sed 's/.*kubetest2-kops-run=\([^, ]*\).*/\1/')
  echo "{\"metadata\": {\"name\": \"$name\"}, \"spec\": {\"cloudLabels\": {\"kubetest2-kops-run\": \"$run\"}}}" > $spec;;
"update cluster") echo "{clusters: [{name: c, cluster: {server: 'https://127.0.0.1:1'}}], contexts: [{name: $name, context: {cluster: c}}]}" > $KUBECONFIG;;
"get cluster") test -z "$UNREADABLE" || exit 1
  cat $spec || { echo "Error: cluster not found \"$name\"" >&2; exit 1; };;
"get instancegroups") echo "[]";;
"validate cluster") echo "{}";;
"delete cluster") rm $spec;;
esac
`

func otherCloud(cloud, kops string, more ...string) []string {
	return append([]string{
		"kubetest2", "kops", "--cloud-provider=" + cloud, "--kops-binary-path=" + kops, "--kubernetes-version=1.34.3", "--validation-count=1",
		"--skip-gates=api,nodes,workloads,kubelets,extensions", "--ssh-user=me", "--boskos-location=" + boskosURL, "--boskos-acquire-timeout=1s",
	}, more...)
}

func (w *world) kopsCalls() string { return string(must(os.ReadFile(w.home("calls")))(w)) }

func TestGCELeaseAcrossCalls(t *testing.T) {
	needsServices(t)
	scenario(t, sandbox.Config{}, func(w *world) {
		madePublic := w.startGCS("users")
		w.startBoskos()
		kops := w.write("kops", "%s", standInKops)
		w.kopsCheckout(kops)
		w.setenv("BUILD_ID=7", "PROW_JOB_ID=abcd-1")
		expect := func(p *process, project, buckets string) {
			w.Helper()
			p.wait()
			if w.expectProject(project); w.buckets() != buckets {
				w.Fatalf("the buckets are %q, want %q", w.buckets(), buckets)
			}
		}
		call := func(more ...string) *process { return w.start(otherCloud("gce", kops, more...)...) }
		freeAgain := func() { // As Boskos' janitor would.
			must(w.http("POST", boskosURL+"/acquire?type=gce-project&state=dirty&dest=cleaning&owner=janitor", ""))(w)
			must(w.http("POST", boskosURL+"/release?name=leased&dest=free&owner=janitor", ""))(w)
		}

		expect(call("--down").passes(), "free", "users")
		expect(call("--build").passes().says(`staging in gs://leased-staging-abcd/`), "busy", "leased-staging-abcd users")
		expect(call("--down").passes(), "busy", "leased-staging-abcd users")
		expect(call("--up").passes(), "busy", "leased-staging-abcd leased-state-abcd users")
		w.matches("kops' calls", w.kopsCalls(), `create cluster .*prow_k8s_io_job=`+jobName+`.*--project=leased .*\[gs://leased-state-abcd leased\]`)

		// Boskos takes back what has not been renewed for two seconds, and so would a test that takes four.
		reap := "sleep 4; curl -sS -XPOST '" + boskosURL + "/reset?type=gce-project&state=busy&dest=dirty&expire=2s'"
		expect(call("--boskos-heartbeat-interval=200ms", "--test=exec", "--", "sh", "-c", reap).passes().says(`\{\}`), "busy", "leased-staging-abcd leased-state-abcd users")
		must(w.http("POST", boskosURL+"/update?name=leased&state=busy&owner="+jobName+"-kubetest2", ""))(w)
		expect(call("--down").passes().says(`delete cluster: passed`), "dirty", "users")
		expect(call("--down").passes(), "dirty", "users")

		freeAgain()
		expect(call("--build", "--env=BREAK=1").fails(), "dirty", "users")
		freeAgain()
		w.setenv("KOPS_STATE_STORE=gs://users")
		expect(call("--up", "--down", "--env=BREAK=1").fails(), "dirty", "users")
		freeAgain()
		expect(call("--build", "--up", "--down").passes(), "dirty", "users")
		// Last, since a request that gave up keeps its place in Boskos' queue for a while.
		expect(call("--up").fails().says(`leasing a gce-project`), "dirty", "users")
		if madePublic.Load() != 3 {
			w.Errorf("%d buckets were made public, want the 3 for staging", madePublic.Load())
		}
	})
}

func TestGCEEarlierRunLeavesNothing(t *testing.T) {
	needsServices(t)
	scenario(t, sandbox.Config{}, func(w *world) {
		w.startGCS("users")
		kops := w.write("kops", "%s", standInKops)
		up := func(id, buckets string, more ...string) *process {
			w.Helper()
			w.setenv("BUILD_ID="+id, "PROW_JOB_ID="+id)
			job := w.start(otherCloud("gce", kops, append(more, "--up", "--gcp-project=mine")...)...)
			if job.wait(); w.buckets() != buckets {
				w.Fatalf("the buckets are %q, want %q", w.buckets(), buckets)
			}
			return job
		}
		up("1111", "mine-state-1111 users", "--env=BREAK=1").fails()
		up("2222", "mine-state-2222 users").passes()
		up("3333", "mine-state-2222 users", "--env=UNREADABLE=1").fails().says(`looking for an earlier cluster in gs://mine-state-2222`)
		w.setenv("KOPS_STATE_STORE=gs://users")
		up("4444", "users").passes()
		w.matches("kops' calls", w.kopsCalls(), `delete cluster .*\[gs://mine-state-2222 mine\]`)
	})
}

func TestCloudsWithFixedStores(t *testing.T) {
	scenario(t, sandbox.Config{}, func(w *world) {
		kops := w.write("kops", "%s", standInKops)
		w.kopsCheckout(kops)
		w.start(otherCloud("digitalocean", "", "--build", "--stage-location=")...).passes()
		w.start(otherCloud("digitalocean", kops, "--up", "--down")...).expectPassed("Build Up Down")
		w.matches("kops' calls", w.kopsCalls(), `--node-size=c2-16vcpu-32gb`, `delete cluster .*\[do://e2e-kops-space \]`)

		w.start(otherCloud("azure", kops, "--up")...).passes()
		w.start(otherCloud("azure", kops, "--up")...).passes() // This machine's record shows the cluster to be its own.
		w.forgetRecords()
		w.start(otherCloud("azure", kops, "--up", "--down")...).expectCause("!Up Down", "name-taken")
		if deletes := strings.Count(w.kopsCalls(), "delete cluster"); deletes != 2 {
			w.Errorf("kops was told to delete %d times", deletes)
		}
	})
}
