package isolate

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

func TestTheSandboxsCgroupGoesBeneathOneThatPassesControllersOn(t *testing.T) {
	const user, scope = "user.slice/user@1000.service", "user.slice/user@1000.service/app.slice/run.scope"
	for passedOn, want := range map[string]string{"cpuset cpu io memory pids": user, "memory pids": "Delegate=cpu cpuset"} {
		mounts := t.TempDir()
		files := map[string]string{"cgroup.controllers": "", scope + "/cgroup.procs": "", user + "/cgroup.procs": "", user + "/cgroup.subtree_control": passedOn}
		for name, text := range files {
			if err := safefile.Write(filepath.Join(mounts, name), []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		found, err := hierarchiesIn(mounts, "0::/"+scope+"\n")
		got := fmt.Sprint(found, err)
		if !strings.Contains(got, want) || strings.Contains(got, "app.slice") {
			t.Errorf("with %s: got %s, want %s", passedOn, got, want)
		}
	}
}

func TestCgroupsV1NeedEveryController(t *testing.T) {
	mounts := t.TempDir()
	var own string
	for i, controllers := range []string{"cpu,cpuacct", "cpuset", "devices", "freezer", "memory", "name=systemd", "pids"} {
		if _, err := hierarchiesIn(mounts, own); err == nil {
			t.Errorf("%q is enough", own)
		}
		own += fmt.Sprintf("%d:%s:/hidden/by/a/container\n", i+1, controllers)
		if err := safefile.Write(filepath.Join(mounts, strings.TrimPrefix(controllers, "name="), "cgroup.procs"), nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	found, err := hierarchiesIn(mounts, own+"0::/\n")
	if err != nil || len(found) != 7 {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestOnlyALargeRangeOfOnesOwnCounts(t *testing.T) {
	others := []string{"anna:100000:65536", "ann:200000:65535", "ann:0:65536", "ann:x:65536", "ann", "", "# ann:1:65536"}
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		want := 1 + random.IntN(1<<30)
		lines := append([]string{fmt.Sprintf(" %s:%d:65536\r", []string{"ann", "1000"}[seed%2], want)}, others...)
		random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
		if got := rangeIn(strings.Join(lines, "\n"), []string{"1000", "ann"}); got != want {
			t.Errorf("seed %d: got %d, want %d", seed, got, want)
		}
	}
}

func FuzzRangeIn(f *testing.F) {
	f.Add("ann:100000:65536\n")
	f.Fuzz(func(t *testing.T, text string) {
		first := rangeIn(text, []string{"ann"})
		if first < 0 || first > 0 && !strings.Contains(text, "ann:") {
			t.Errorf("got %d", first)
		}
	})
}
