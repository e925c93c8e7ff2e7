package dump

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

const logLine = "a line of a machine's log\n"

func writeLog(t *testing.T, dir, name string, size int) {
	t.Helper()
	if err := safefile.Write(filepath.Join(dir, name), []byte(strings.Repeat(logLine, size/len(logLine))), 0o644); err != nil {
		t.Fatal(err)
	}
}

// slowSink returns a sink that runs the function before for each file.
func slowSink(t *testing.T, before func()) *sink {
	return &sink{dir: t.TempDir(), room: large, redactor: func() *redact.Redactor {
		before()
		return redact.New(nil)
	}}
}

// dumpForever emulates a kops that writes the given number of 4 MiB logs, and then hangs.
func dumpForever(ctx context.Context, t *testing.T, out *sink, logs int) error {
	d := &dumper{Source: Source{Scratch: t.TempDir()}, api: func() (*apiServer, error) { return nil, errors.New("no API server") }}
	return d.toolbox(ctx, out, func(ctx context.Context, _ kops.Client, options kops.DumpOptions) error {
		for i := range logs {
			writeLog(t, options.Dir, string(rune('a'+i))+"/journal.log", 4<<20)
		}
		<-ctx.Done()
		return context.Cause(ctx)
	})
}

func TestKopsStopsInTimeForTheCopy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		out := slowSink(t, func() { time.Sleep(900 * time.Millisecond) })
		err := dumpForever(ctx, t, out, 13)
		if len(out.files) != 13 || out.cut || !strings.Contains(err.Error(), "to leave time for copying") {
			t.Errorf("copied %d of 13 logs: %v", len(out.files), err)
		}
	})
}

func TestCopyEndsSoonAfterTheDump(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		out := slowSink(t, func() { time.Sleep(copyTime * 2 / 3) })
		err := dumpForever(ctx, t, out, 3)
		if len(out.files) != 2 || out.files[0].Cut || !out.files[1].Cut || !strings.Contains(err.Error(), "no time to copy") {
			t.Fatalf("copied %+v: %v", out.files, err)
		}
		if part, err := os.ReadFile(filepath.Join(out.dir, out.files[1].Path)); !strings.HasSuffix(string(part), logLine) {
			t.Errorf("the log that was cut does not end with a whole line: %v", err)
		}
	})
}

func TestControlPlaneIsCopiedFirst(t *testing.T) {
	want := []string{
		"i-8/etcd.log", "i-9/journal.log", "i-9/kube-apiserver.log",
		"cluster-info/kube-system/coredns.log", "fd00::7/kubelet.log", "cluster-info/e2e/pod.log", "i-1/journal.log",
	}
	root, out := t.TempDir(), slowSink(t, func() {})
	for _, name := range want {
		writeLog(t, root, name, 100)
	}
	err := copyTree(t.Context(), out, root)
	var got []string
	for _, file := range out.files {
		got = append(got, file.Path)
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestALargeLogIsKeptWholeAndMasked(t *testing.T) {
	root, text := t.TempDir(), "password: hunter2hunter2\n"+strings.Repeat("a line\n", 1000)+"the end\n"
	if err := os.WriteFile(filepath.Join(root, "kube-apiserver.log"), []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	out := &sink{dir: t.TempDir(), room: 1000, fileRoom: 100, redactor: func() *redact.Redactor { return redact.New(nil) }}
	if err := copyTree(t.Context(), out, root); err != nil || out.lostData() {
		t.Fatalf("%v, %+v", err, out.files)
	}
	end, _ := os.ReadFile(filepath.Join(out.dir, "kube-apiserver.log"))
	zipped, _ := os.ReadFile(filepath.Join(out.dir, "kube-apiserver.log.gz"))
	reader, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		t.Fatal(err)
	}
	whole, err := io.ReadAll(reader)
	if err != nil || strings.Count(string(whole), "\n") != 1002 || strings.Contains(string(whole), "hunter2") || !strings.HasSuffix(string(end), "the end\n") {
		t.Errorf("got %.60q and %q, %v", whole, end, err)
	}
}
