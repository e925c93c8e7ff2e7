package dump

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
)

// listingsStayText checks that no output leads out of the machine's directory, or becomes more than one word of a command.
func listingsStayText(t *rapid.T) {
	part := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"..", "../", "/", "etcd.log", "'", "$(id)", " ", "{{ssm:a}}", "\n", "kubelet.service"}))
	var paths []string
	for range 3 {
		paths = append(paths, rapid.SampledFrom([]string{logDir + "etcd.log", containerdDir, ""}).Draw(t, "start")+
			strings.Join(rapid.SliceOfN(part, 0, 4).Draw(t, "parts"), "")+rapid.SampledFrom([]string{".toml", ""}).Draw(t, "end"))
	}
	output := strings.Join(paths, "\x00")
	for _, l := range listings {
		files, _ := l.parse(output)
		for _, f := range files {
			words, err := shell.Split(f.command)
			if !filepath.IsLocal(f.name) || filepath.Clean(f.name) != f.name || err != nil || strings.ContainsAny(f.command, "{\n") ||
				words[1] == "cat" && (len(words) != 3 || !slices.Contains(strings.Split(output, "\x00"), words[2])) {
				t.Fatalf("%q gave %q", output, f)
			}
		}
	}
}

func TestListingsStayText(t *testing.T) { rapid.Check(t, listingsStayText) }

func FuzzListings(f *testing.F) { f.Fuzz(rapid.MakeFuzz(listingsStayText)) }

func TestRefusedPaths(t *testing.T) {
	files, refused := parseContainerd("/etc/containerd/../../x.toml\x00/etc/containerd/certs.d/host:5000/hosts.toml\x00/etc/containerd/key.pem\x00")
	if len(files) != 1 || files[0].name != "containerd/certs.d/host:5000/hosts.toml" || len(refused) != 1 {
		t.Errorf("got %q, and refused %q", files, refused)
	}
	if files, refused = parseLogs("/var/log/etcd.log.2.gz\x00/var/log/etcd.log.3.zst"); len(files) != 1 || len(refused) != 1 {
		t.Errorf("got %q, and refused %q", files, refused)
	}
}
