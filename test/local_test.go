package test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/google"
)

// A walkthrough runs the blocks of commands in a page of the manual, in order and as if in one shell.
type walkthrough struct {
	w      *world
	blocks []string
}

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

func (w *world) walkthrough(page string) *walkthrough {
	walk := &walkthrough{w: w}
	for _, m := range shellBlock.FindAllSubmatch(must(os.ReadFile(filepath.Join("..", "docs", page)))(w), -1) {
		walk.blocks = append(walk.blocks, string(m[1]))
	}
	w.write("exported", "")
	w.Cleanup(func() {
		if !w.Failed() && len(walk.blocks) > 0 {
			w.Errorf("%s has commands that were not run:\n%s", page, strings.Join(walk.blocks, ""))
		}
	})
	return walk
}

// next runs the next block, which must pass. Later blocks see what it exports, and the array that holds the page's flags.
func (walk *walkthrough) next() *process {
	walk.w.Helper()
	return walk.aside(walk.skip() + "{ export -p; declare -p flags; } >exported").passes()
}

// skip returns the next block without running it.
func (walk *walkthrough) skip() string {
	walk.w.Helper()
	if len(walk.blocks) == 0 {
		walk.w.Fatal("the page has no more commands")
	}
	block := walk.blocks[0]
	walk.blocks = walk.blocks[1:]
	return block
}

// aside runs commands that are not on the page, with the variables that the page has exported.
func (walk *walkthrough) aside(commands string) *process {
	return walk.w.script(". ./exported\n" + commands)
}

func TestLocalLoopOnAWS(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{}, func(w *world) {
		w.setenv("JOB_NAME=", "USER=me", "TMPDIR="+w.TempDir())
		walk := w.walkthrough("local.md")
		walk.next()
		walk.skip() // The flags for GCE.
		localLoop(w, walk)
	})
}

func TestLocalLoopOnGCE(t *testing.T) {
	long(t)
	gceScenario(t, sandbox.Config{}, func(w *world) {
		w.setenv("MY_PROJECT=" + google.Project)
		w.setenv("JOB_NAME=", "USER=me", "TMPDIR="+w.TempDir())
		walk := w.walkthrough("local.md")
		walk.skip() // The flags for AWS.
		walk.next()
		localLoop(w, walk)
	})
}

// localLoop follows local.md, once the cloud has been chosen.
func localLoop(w *world, walk *walkthrough) {
	// By the next morning the run directories may be gone, with kops in them.
	removeRunDirectories := func() { w.check(os.RemoveAll(filepath.Join(w.work, "_rundir"))) }

	walk.next()
	removeRunDirectories()
	walk.next().says(`(?s)( +Ready .*){2}`, `nodes-\S+\s+Node`, `a\.k8s\.local is up`).neverSays(`(?m)^W\d{4} .*`)

	// The second cluster comes from a shell that points at the first, and must get none of its files.
	walk.next()
	if recordOfB := must(os.ReadFile(w.recordPath("b.k8s.local")))(w); strings.Contains(string(recordOfB), "a.k8s.local") {
		w.Errorf("the second cluster uses a file of the first:\n%s", recordOfB)
	}
	removeRunDirectories()
	walk.next().says(`(?m)^a\.k8s\.local .*\nb\.k8s\.local `, `(?s)instances +passed.*nodes +passed.*kops +passed\nb\.k8s\.local is up`)
	walk.aside("kubectl config get-contexts -o name").passes().says(`^a\.k8s\.local\n$`)

	nodeOf := func(cluster, selector string) string {
		return strings.TrimSpace(walk.aside(`eval "$(kops-e2e kubeconfig ` + cluster + `)"; kubectl get nodes -o name -l '` + selector + `' | cut -d/ -f2`).passes().output())
	}
	controlPlaneOfB, workerOfA := nodeOf("b.k8s.local", "node-role.kubernetes.io/control-plane"), nodeOf("a.k8s.local", "!node-role.kubernetes.io/control-plane")
	walk.next().says(controlPlaneOfB+`, a simulated machine, was asked: uptime`, `Started kubelet`)
	w.start("kops-e2e", "__complete", "ssh", "a.k8s.local", "").passes().says(`(?m)^nodes-`, `(?m)^`+workerOfA+`$`)
	if code := w.start("kops-e2e", "ssh", "a.k8s.local", workerOfA, "--", "exit", "7").wait(); code != 7 {
		w.Errorf("ssh exited with %d, want the command's 7", code)
	}

	walk.aside("kubetest2 kops --cluster-name=b.k8s.local --test=exec -- kubectl config current-context").passes().says(`(?m)^b\.k8s\.local$`)
	walk.aside("kubetest2 kops --test=exec -- kubectl config current-context").passes().says(`(?m)^a\.k8s\.local$`)
	walk.next().says(`The logs of b\.k8s\.local are in:\n/\S+/kops-e2e-logs-`)
	walk.next().says(`the API server of a\.k8s\.local`, `Passed`)
	walk.next().says(`b\.k8s\.local now expires at .*, in 1[56]h`)
	walk.next().says(`(?s)a\.k8s\.local.*b\.k8s\.local.*This machine has no clusters`).neverSays(`dump logs`)
	w.expectClean()
	if kubeconfig := must(os.ReadFile(w.home(".kube", "config")))(w); strings.Contains(string(kubeconfig), "k8s.local") {
		w.Error("~/.kube/config still names a deleted cluster")
	}
}

func TestDownWithAnotherAccountsCredentials(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		w.start(unbooted("--up")...).passes()
		// The emulator has one account, so the records have to name another.
		moveAccount := func(from, to string) {
			w.start("sh", "-c", `find "$HOME/.local/state" -name '*.json' -exec sed -i 's/"account": "`+from+`"/"account": "`+to+`"/' {} +`).passes()
		}
		moveAccount("123456789012", "210987654321")
		w.start("kops-e2e", "down").fails().says(`Cause: .*was made in the account 210987654321, and the credentials are those of 123456789012`)
		moveAccount("210987654321", "123456789012")
		w.start("kops-e2e", "down").passes()
		w.expectClean()
	})
}
