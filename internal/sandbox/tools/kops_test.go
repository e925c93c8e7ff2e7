package tools

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

func TestKopsIsBuiltOnlyIfItCannotBeFetched(t *testing.T) {
	const published = "#!/bin/sh\necho published\n"
	build := tool{"kops", "a while", func(_ context.Context, dir string) error {
		return safefile.Write(filepath.Join(dir, "kops"), []byte("built"), 0o755)
	}}
	for name, c := range map[string]struct {
		checksum http.HandlerFunc
		want     string
	}{
		"verified":       {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, "%x", sha256.Sum256([]byte(published))) }, published},
		"wrong checksum": {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, "%x", sha256.Sum256(nil)) }, "built"},
		"no checksum":    {http.NotFound, "built"},
		"no answer":      {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "built"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if strings.HasSuffix(r.URL.Path, ".sha256") {
					c.checksum(w, r)
					return
				}
				fmt.Fprint(w, published)
			}))
			defer server.Close()
			var progress strings.Builder
			dir := filepath.Join(t.TempDir(), "kops")
			err := publishedKops(server.URL+"/1.2.3", build, &progress).install(t.Context(), dir)
			got, _ := os.ReadFile(filepath.Join(dir, "kops"))
			if err != nil || string(got) != c.want || strings.Contains(progress.String(), "building it from source instead, a while") != (c.want == "built") {
				t.Errorf("got %q, %v, after %q", got, err, progress.String())
			}
		})
	}
}
