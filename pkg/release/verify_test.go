package release

import (
	"os"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

func realProgram(t *testing.T) []byte {
	program, err := os.ReadFile("/bin/sh")
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func TestADownloadWithoutAChecksumIsRefused(t *testing.T) {
	const flag = "--allow-missing-checksum"
	n, r := newInternet(t), Release{Version: "v1.34.1", BaseURL: releases + "/v1.34.1"}
	c, program := n.client(t.TempDir()), realProgram(t)
	t.Setenv("PATH", "")
	_, err := c.FetchKops(t.Context(), r, "")
	if expectError(t, err, "HTTP 404"); strings.Contains(err.Error(), flag) {
		t.Errorf("a missing file is blamed on its checksum: %v", err)
	}

	n.files[kopsURL(r)], n.files[kubectlURL(r.BaseURL)] = program, program
	n.files[packageURL(r, "test")] = tarball(map[string][]byte{"bin/ginkgo": program, "bin/e2e.test": program})
	_, err = c.FetchKops(t.Context(), r, "")
	expectError(t, err, flag)
	_, err = c.FindTests(t.Context(), named134)
	expectError(t, err, flag)
	_, err = c.FetchTests(t.Context(), named134, "")
	expectError(t, err, "kubernetes-test", flag)

	n.put(packageURL(r, "test"), n.files[packageURL(r, "test")])
	_, err = c.FetchTests(t.Context(), named134, "")
	expectError(t, err, "/kubectl: ", flag)
}

func TestALocalFileNeedsNoChecksum(t *testing.T) {
	dir := t.TempDir()
	if err := safefile.Write(dir+"/"+platform+"/kops", realProgram(t), 0o755); err != nil {
		t.Fatal(err)
	}
	if _, err := newInternet(t).client(t.TempDir()).FetchKops(t.Context(), Release{BaseURL: "file://" + dir}, ""); err != nil {
		t.Error(err)
	}
}

func TestTheCacheDoesNotStandInForAChecksum(t *testing.T) {
	for _, base := range []string{kopsHome + "/1.36.2", "https://mine.example/1.36.2"} {
		n, r, cache := newInternet(t), Release{BaseURL: base}, t.TempDir()
		n.files[kopsURL(r)] = realProgram(t)
		if _, err := n.lenientClient(cache).FetchKops(t.Context(), r, ""); err != nil {
			t.Fatal(err)
		}
		_, err := n.client(cache).FetchKops(t.Context(), r, "")
		expectError(t, err, "--allow-missing-checksum")
		n.dead = true
		_, err = n.client(cache).FetchKops(t.Context(), r, "")
		expectError(t, err, "HTTP 503")
	}
}

func (n *internet) lenientClient(cacheDir string) *Client {
	return clientOf(n.URL, Options{CacheDir: cacheDir, AllowMissingChecksum: true})
}
