package environ

import (
	"os"
	"strings"
	"testing"
)

func TestWithoutHomeNothingIsInTheTemporaryDirectory(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	var env Env
	for _, path := range []string{env.CacheDir(), env.StateDir(), env.Kubeconfig(), env.Path("~/a")} {
		if strings.HasPrefix(path, os.TempDir()) || !strings.HasPrefix(path, "/") {
			t.Errorf("got %s", path)
		}
	}
}
