package realnode

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOneMessageHasAllThatTheHostLacks(t *testing.T) {
	find := func(name string) string {
		if strings.HasPrefix(name, "systemd") || name == "ptp" {
			return ""
		}
		return "/usr/bin/" + name
	}
	got := fmt.Sprint(lacks(errors.Join(lacksPackages(find), errors.New("IDs"))))
	const want = "--real-nodes needs:\n  systemd, systemd-journald, ptp under /usr. On Debian and Ubuntu: " +
		"sudo apt-get install systemd containernetworking-plugins\n  IDs"
	if got != want {
		t.Errorf("got %s", got)
	}
}

func TestALoginIsOnlyAName(t *testing.T) {
	n := Node{Dir: t.TempDir()}
	for user, lines := range map[string]int{"ec2-user": 3, "a::0:0::/:/bin/sh\nb": 2, "": 2} {
		if err := n.SetLogin(user, nil); err != nil {
			t.Fatal(err)
		}
		passwd, _ := os.ReadFile(filepath.Join(n.Seed(), "passwd"))
		if strings.Count(string(passwd), "\n") != lines {
			t.Errorf("for %q, got:\n%s", user, passwd)
		}
	}
}
