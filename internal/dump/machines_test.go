package dump

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/sshtest"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

// readLog returns a file's text, decompressed if need be.
func readLog(t *testing.T, path string) string {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var text io.Reader = file
	if filepath.Ext(path) == ".gz" {
		if text, err = gzip.NewReader(file); err != nil {
			t.Fatal(err)
		}
	}
	data, err := io.ReadAll(text)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// The cloud has only kops' inventory, and the API server is down.
func TestMachineLogsAreMaskedAndCompressed(t *testing.T) {
	const secret = "password=hunter2hunter2\n"
	key := sshtest.NewKey(t)
	address := (&sshtest.Server{Run: func(_ context.Context, command string, stdout, _ io.Writer) int {
		switch zipper := gzip.NewWriter(stdout); {
		case strings.Contains(command, "find /var/log"):
			fmt.Fprint(stdout, "/var/log/etcd.log.1.gz\x00/var/log/etcd.log.2.gz")
		case strings.HasSuffix(command, "1.gz"):
			fmt.Fprint(zipper, secret, "rotated")
			zipper.Close()
		case strings.HasSuffix(command, "2.gz"):
			fmt.Fprint(zipper, secret, "half a li")
			zipper.Flush()
		case strings.HasSuffix(command, "short-precise"):
			fmt.Fprint(stdout, "the start\n", strings.Repeat(secret, 100), "the end\n")
		}
		return 0
	}}).Start(t, key)
	d := newDumper(t.Context(), Source{Kubeconfig: filepath.Join(t.TempDir(), "none"), Scratch: t.TempDir(), Nodes: kops.DumpOptions{PrivateKey: key.File}})
	var printed inventoryFilter
	fmt.Fprintf(&printed, "instances: [{name: a, publicAddresses: ['%s']}, {name: b}]\n", address)
	d.inventory <- &printed
	out := slowSink(t, func() {})
	out.fileRoom = 1000

	entry := d.run(t.Context(), collector{collect: (*dumper).machineLogs}, out)
	if got := fmt.Sprint(entry.Failures); entry.Result != "partial" || got != "[{a "+errCut.Error()+"} {b SSH: the machine has no address}]" {
		t.Errorf("the result is %s: %s", entry.Result, got)
	}
	for name, end := range map[string]string{"journal.log": "the end\n", "journal.log.gz": "the end\n", "etcd.log.1.gz": "rotated", "etcd.log.2.gz": "]\n"} {
		text := readLog(t, filepath.Join(out.dir, address, name))
		if strings.Contains(text, "hunter2") || !strings.HasSuffix(text, end) || strings.HasPrefix(text, "the start") != (name == "journal.log.gz") {
			t.Errorf("%s holds %q", name, text)
		}
	}
}

func TestAMachinesLogIsNotMaskedTwice(t *testing.T) {
	root, out := t.TempDir(), slowSink(t, func() {})
	var masked []string
	out.masked = func(name string) { masked = append(masked, name) }
	writeLog(t, root, "a/journal.log", 100)
	err := newMachineCopier(out).copy(t.Context(), ControlPlane, root)
	if err != nil || len(masked) != 1 {
		t.Errorf("the copy reported %q as masked: %v", masked, err)
	}
}

func TestWorkersLeaveRoomForTheControlPlane(t *testing.T) {
	copier := newMachineCopier(&sink{room: 800})
	for _, c := range []struct {
		rank Rank
		want int64
	}{{Worker, 600}, {Worker, 0}, {NeverJoined, 100}, {ControlPlane, 100}} {
		if got := copier.borrow(c.rank, 1000).room; got != c.want {
			t.Errorf("rank %d got %d bytes, want %d", c.rank, got, c.want)
		}
	}
}

func TestKopsVisitsAsFewMachinesAsItCan(t *testing.T) {
	for _, c := range []struct {
		version  string
		nodeDump bool
		want     string
	}{
		{"1.36.2", false, ""}, {"1.36.2", true, "--dir=d --private-key=k --max-nodes=7"}, {"1.33.0", false, "--dir=d --private-key=k --max-nodes=0"},
	} {
		version, err := kops.ParseVersion(c.version)
		args := Commands(kops.Commands{Version: version}, kops.DumpOptions{Dir: "d", PrivateKey: "k", MaxNodes: "7"}, c.nodeDump)[0]
		if got := strings.Join(args[3:], " "); err != nil || got != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
