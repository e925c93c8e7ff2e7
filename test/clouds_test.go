package test

import (
	"os"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
)

// fakeKops keeps one cluster for each state store in a file, and copies it to a gs:// store. It creates no
// cloud resource. The tests use it where they are about kops' absence, or about leases.
const fakeKops = `#!/bin/sh
echo "$* [$KOPS_STATE_STORE $GCP_PROJECT]" >> $HOME/calls
name=${3#--name=} spec=$HOME/cluster-$(basename "$KOPS_STATE_STORE")
bucket=storage/v1/b/${KOPS_STATE_STORE#gs://}/o
gcs() { case $KOPS_STATE_STORE in gs://*) curl -sS -o /dev/null "$@";; esac; }
case "$1 $2" in
"version ") echo "Client version: 1.36.2";;
"create cluster") test -z "$BREAK" || exit 1
  run=$(echo "$*" | sed 's/.*kubetest2-kops-run=\([^, ]*\).*/\1/')
  echo "{\"metadata\": {\"name\": \"$name\"}, \"spec\": {\"cloudProvider\": \"gce\", \"project\": \"$GCP_PROJECT\", \"cloudLabels\": {\"kubetest2-kops-run\": \"$run\"}}}" > $spec
  gcs --data-binary @$spec "` + gcsURL + `/upload/$bucket?uploadType=media&name=$name/config";;
"update cluster") echo "{clusters: [{name: c, cluster: {server: 'https://127.0.0.1:1'}}], contexts: [{name: $name, context: {cluster: c}}]}" > $KUBECONFIG;;
"get cluster") test -z "$UNREADABLE" || exit 1
  cat $spec || { echo "Error: cluster not found \"$name\"" >&2; exit 1; };;
"get instancegroups") echo "[]";;
"validate cluster") echo "{}";;
"delete cluster") rm $spec; gcs -XDELETE ` + gcsURL + `/$bucket/$name%2Fconfig;;
esac
`

func otherCloud(cloud, kops string, more ...string) []string {
	return append([]string{
		"kubetest2", "kops", "--cloud-provider=" + cloud, "--kops-binary-path=" + kops, "--kubernetes-version=1.34.3", "--validation-count=1",
		"--skip-gates=api,nodes,workloads,kubelets,extensions", "--ssh-user=me", "--boskos-location=" + boskosURL, "--boskos-acquire-timeout=1s",
	}, more...)
}

func (w *world) kopsCalls() string { return string(must(os.ReadFile(w.home("calls")))(w)) }

func TestSharedStoreOnGCS(t *testing.T) {
	scenario(t, withGoogle(t, sandbox.Config{}, "users"), func(w *world) {
		w.setenv("KOPS_STATE_STORE=gs://users")
		kops := w.write("kops", "%s", fakeKops)
		slowKops := w.write("slow-kops", "#!/bin/sh\n[ $1 != create ] || until [ -e go ]; do sleep 0.1; done\nexec %s \"$@\"\n", kops)
		first := w.start(otherCloud("gce", slowKops, "--up", "--gcp-project=mine", "--artifacts=first")...).await(`write record: passed`)
		w.as("XDG_STATE_HOME="+w.work, otherCloud("gce", kops, "--up", "--gcp-project=mine")...).expectCause("!Up", "name-taken", `a running call is using it`)
		w.write("go", "")
		first.passes()
		// A build on another machine has leased a different project from the one in the spec.
		spec := w.home("cluster-users")
		original := string(must(os.ReadFile(spec))(w))
		replaceSpec := func(from, to string) {
			text := strings.Replace(original, from, to, 1)
			w.check(os.WriteFile(spec, []byte(text), 0o644))
			w.putObject("users", localName+"/config", text)
		}
		replaceSpec(`"cloudLabels": {`, `"cloudLabels": {"kubetest2-kops-job": "`+jobName+`", `)
		w.as("BUILD_ID=2 XDG_STATE_HOME="+w.work, otherCloud("gce", kops, "--down")...).passes().says(`has not leased`)
		w.as("BUILD_ID=2 XDG_STATE_HOME="+w.work, otherCloud("gce", kops, "--up")...).fails().says(`has not leased`)
		must(os.Stat(spec))(w)

		// A script has replaced the spec with one that lacks the run's labels.
		replaceSpec("kubetest2-kops-run", "team")
		w.start(otherCloud("gce", kops, "--down", "--gcp-project=mine")...).passes().says(`delete cluster: passed`)
	})
}
