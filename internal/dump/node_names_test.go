package dump

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/sshtest"
)

// The machine runs Calico, and has each unit and each log that kops looks for.
func TestEveryFileOfKopsMasterIsSaved(t *testing.T) {
	l := newLab(t)
	recorded, err := os.ReadFile("testdata/kops-machine-files.txt")
	if err != nil {
		t.Fatal(err)
	}
	var services, paths strings.Builder
	want := map[string]bool{}
	for line := range strings.Lines(string(recorded)) {
		source, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch source {
		case "#":
			continue
		case "unit":
			fmt.Fprintln(&services, strings.TrimSuffix(name, ".log")+".service")
		case "file":
			fmt.Fprint(&paths, logDir, strings.ReplaceAll(name, "_", "/"), "\x00")
		}
		want["a/"+name] = true
	}
	l.expect(t.Context(), "", l.machine("a", Worker, &sshtest.Server{Run: func(_ context.Context, command string, stdout, _ io.Writer) int {
		switch {
		case strings.Contains(command, "list-units"):
			fmt.Fprint(stdout, services.String())
		case strings.Contains(command, "find /var/log"):
			fmt.Fprint(stdout, paths.String())
		case strings.Contains(command, "find /var/lib/calico"):
			fmt.Fprintln(stdout, "/var/lib/calico")
		}
		return 0
	}}))
	for name := range want {
		_, saved := l.files[name]
		if !saved {
			t.Errorf("%s is missing", name)
		}
	}
	for name := range l.files {
		if !want[name] {
			t.Errorf("kops does not save %s", name)
		}
	}
}
