package driver

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/owner"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan/plantest"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// The fake programs note their work in $HOME/calls. The one whose note is $FAILING fails.
const (
	prologue = `#!/bin/sh
note() { echo "$1" >>"$HOME/calls"; [ "$1" != "$FAILING" ] || { echo "Error: it broke" >&2; exit 1; }; }
`
	fakeMake = prologue + `note build
mkdir -p .build/upload
echo "$SERVER/kops/1.36.2" >.build/upload/latest-ci.txt
`
	fakeTester = prologue + `[ "$1" != --help ] || exit 0
note test
eval "$SCRIPT"
`
	fakeKops = prologue + `case "$1 $2" in
"version ") echo "Client version: 1.36.2" ;;
"create cluster")
  echo "$@" | sed 's/.*kubetest2-kops-run=\([^, ]*\).*/\1/' >"$HOME/run"
  note up ;;
"update cluster") cp "$HOME/exported" "$KUBECONFIG" ;;
"export kubeconfig") cp "$HOME/exported" "$KUBECONFIG" ;;
"get cluster")
  [ -e "$HOME/run" ] || { echo 'Error: cluster not found "c.k8s.local"' >&2; exit 1; }
  echo '{"metadata": {"name": "c.k8s.local"}, "spec": {'"$(cat "$HOME/spec")"', "cloudLabels": {"kubetest2-kops-run": "'"$(cat "$HOME/run")"'"}}}' ;;
"edit cluster") echo '"kubernetesVersion": "1.34.3"' >"$HOME/spec" ;;
"reconcile cluster") note upgrade; eval "$ROLL" ;;
"get instancegroups") echo '[]' ;;
"validate cluster")
  if grep -qx test "$HOME/calls"; then note recheck; fi
  if [ -e "$HOME/broken" ]; then cat "$HOME/broken"; else echo '{}'; fi ;;
"toolbox dump") note dump; echo '{}' ;;
"delete cluster") note down; rm "$HOME/run" ;;
esac
`
	clusterName = "c.k8s.local"
	exported    = `{"current-context": "c.k8s.local", "contexts": [{"name": "c.k8s.local", "context": {"cluster": "c.k8s.local"}}],
"clusters": [{"name": "c.k8s.local", "cluster": {"server": %q}}]}`
)

// A world is a machine on which the real driver runs. Its cloud makes no call. One
// server stands in for the downloads, the marker's bucket and the API server.
type world struct {
	t            *testing.T
	home, server string
	// upgrade goes in the record of the cluster that a call without --up finds.
	upgrade record.Upgrade
}

func newWorld(t *testing.T, failing string) world {
	t.Helper()
	w := world{t: t, home: t.TempDir()}
	plantest.UseEmptyCloud(t)
	server := httptest.NewServer(w.handler(failing))
	t.Cleanup(server.Close)
	w.server = server.URL
	t.Chdir(t.TempDir())
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		t.Setenv(name, "")
	}
	for name, value := range map[string]string{
		"HOME": w.home, "PATH": w.home + "/bin:/usr/bin:/bin", "FAILING": failing, "SERVER": w.server, "STORAGE_EMULATOR_HOST": w.server,
		"AWS_EC2_METADATA_DISABLED": "true",
	} {
		t.Setenv(name, value)
	}
	for name, content := range map[string]string{
		"bin/kops": fakeKops, "bin/make": fakeMake, "bin/kubetest2-tester-sh": fakeTester, "bin/kubetest2-tester-kops": fakeTester,
		"checkout/Makefile": "", "calls": "", "spec": `"kubernetesVersion": "1.34.3"`, "exported": fmt.Sprintf(exported, w.server),
	} {
		w.write(name, content)
	}
	return w
}

func (w world) write(name, content string) {
	w.t.Helper()
	err := safefile.Write(filepath.Join(w.home, name), []byte(content), 0o755)
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w world) handler(failing string) http.HandlerFunc {
	return func(out http.ResponseWriter, r *http.Request) {
		file := path.Base(r.URL.Path)
		switch {
		case strings.HasPrefix(r.URL.Path, "/upload/"):
			w.write("calls", strings.Join(append(w.calls(), "publish\n"), "\n"))
			if failing == "publish" {
				out.WriteHeader(http.StatusForbidden)
			}
			fmt.Fprint(out, "{}")
		case file == "testPermissions":
			_ = json.NewEncoder(out).Encode(map[string][]string{"permissions": r.URL.Query()["permissions"]})
		case file == "version":
			fmt.Fprint(out, `{"gitVersion": "v1.34.3"}`)
		case file == "deployments" && w.has("outage"):
			out.WriteHeader(http.StatusServiceUnavailable)
		case strings.HasPrefix(r.URL.Path, "/api"):
			out.Header().Set("Content-Type", "application/json")
			fmt.Fprint(out, "{}")
		case file == "kops", file == "nodeup", file == "kubelet":
			fmt.Fprint(out, fakeKops)
		case strings.HasSuffix(file, ".sha256"):
			fmt.Fprintf(out, "%x", sha256.Sum256([]byte(fakeKops)))
		default:
			http.NotFound(out, r)
		}
	}
}

func (w world) has(name string) bool {
	_, err := os.Stat(filepath.Join(w.home, name))
	return err == nil
}

func (w world) calls() []string {
	data, _ := os.ReadFile(filepath.Join(w.home, "calls"))
	return slices.Compact(strings.Fields(string(data)))
}

// addCluster gives the machine the cluster of an Up that has passed.
func (w world) addCluster() {
	w.t.Helper()
	w.write("run", "1")
	err := record.Open(os.Environ()).Save(w.t.Context(), record.Record{
		Cluster: clusterName, Cloud: "digitalocean", StateStore: "do://store", RunInfo: owner.RunInfo{Run: "1"},
		Kops: release.Release{Version: "1.36.2", BaseURL: w.server + "/kops/1.36.2"}, Upgrade: w.upgrade,
	})
	if err != nil {
		w.t.Fatal(err)
	}
}

// run runs the driver with args after the flags that every call needs. A call without --up finds a cluster.
func (w world) run(args ...string) (exit int, calls, output string) {
	w.t.Helper()
	flags := []string{
		"--cloud-provider=digitalocean", "--cluster-name=" + clusterName, "--admin-access=192.0.2.1/32",
		"--kubernetes-version=" + w.server + "/v1.34.3", "--publish-version-marker=gs://markers/green.txt", "--dump-timeout=10s",
		"--skip-gates=instances,dns,api,nodes,workloads,kubelets,extensions", "--validation-settle=0s",
	}
	if slices.Contains(args, "--build") {
		flags = append(flags, "--kops-root=~/checkout", "--kops-binary-path=~/bin/kops", "--stage-location=gs://stage")
	} else {
		flags = append(flags, "--kops-version="+w.server+"/kops/1.36.2")
	}
	if !slices.Contains(args, "--up") && !w.has("run") {
		w.addCluster()
	}
	var out strings.Builder
	exit = Main(append(flags, args...), &out, &out)
	return exit, strings.Join(w.calls(), " "), out.String()
}
