package release

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/fetch"
)

// fetchVariable, when set, makes the test binary act as another process that shares the cache.
const fetchVariable = "RELEASE_TEST_FETCH"

func TestHelperProcess(t *testing.T) {
	server, cache, ok := strings.Cut(os.Getenv(fetchVariable), " ")
	if !ok {
		t.Skip("other tests run this one")
	}
	tests, err := clientOf(server, Options{CacheDir: cache}).FetchTests(t.Context(), named134, t.TempDir())
	expectVersion(t, tests, err, "v1.34.1")
}

func helper(tb testing.TB, n *internet, cache string) *exec.Cmd {
	cmd := exec.CommandContext(tb.Context(), os.Args[0], "-test.run=^TestHelperProcess$")
	cmd.Env = append(os.Environ(), fetchVariable+"="+n.URL+" "+cache)
	return cmd
}

var named134 = TestRequest{Marker: stable, Version: "v1.34.1"}

func published(tb testing.TB) (*internet, Release) {
	n := newInternet(tb)
	return n, n.publish(releases, "v1.34.1")
}

func (n *internet) expectFetch(t *testing.T, c *Client) Tests {
	t.Helper()
	tests, err := c.FetchTests(t.Context(), named134, "")
	expectVersion(t, tests, err, "v1.34.1")
	return tests
}

func TestTwentyProcessesShareOneEmptyCache(t *testing.T) {
	n, r := published(t)
	cache := t.TempDir()
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() {
			if out, err := helper(t, n, cache).CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
	if wg.Wait(); n.count(packageURL(r, "test")) != 1 {
		t.Errorf("the package was downloaded %d times", n.count(packageURL(r, "test")))
	}
}

func TestEveryRequestFailsOnce(t *testing.T) {
	n, _ := published(t)
	for url := range n.files {
		var once sync.Once
		n.handlers[url] = func(w http.ResponseWriter, r *http.Request) {
			serve := n.serve
			once.Do(func() { serve = func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(503) } })
			serve(w, r)
		}
	}
	n.expectFetch(t, n.client(t.TempDir()))
}

func TestRetryAfterIsObeyed(t *testing.T) {
	n := newInternet(t)
	var asked []time.Time
	n.handlers[stable] = func(w http.ResponseWriter, _ *http.Request) {
		if asked = append(asked, time.Now()); len(asked) == 1 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		}
		fmt.Fprint(w, "v1.34.1")
	}
	if _, err := n.client("").Kubernetes(t.Context(), Request{Spec: stable}); err != nil || asked[1].Sub(asked[0]) < time.Second {
		t.Errorf("asked at %v: %v", asked, err)
	}
}

func TestACutOrStalledTransferIsResumed(t *testing.T) {
	for _, stalls := range []bool{false, true} {
		n, r := published(t)
		url := packageURL(r, "test")
		var ranges []string
		half := len(n.files[url]) / 2
		var mu sync.Mutex
		n.handlers[url] = func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			if ranges = append(ranges, r.Header.Get("Range")); len(ranges) > 1 {
				n.serve(w, r)
				return
			}
			w.Header().Set("Content-Length", fmt.Sprint(len(n.files[url])))
			_, _ = w.Write(n.files[url][:half])
			if _ = http.NewResponseController(w).Flush(); stalls {
				<-r.Context().Done()
			}
		}
		c := n.client(t.TempDir())
		c.transport.Stall = time.Second
		if n.expectFetch(t, c); len(ranges) != 2 || ranges[1] != fmt.Sprintf("bytes=%d-", half) {
			t.Errorf("the ranges were %q", ranges)
		}
	}
}

func TestASilentHostLeavesTimeForTheMirror(t *testing.T) {
	n := newInternet(t)
	n.handlers[stable] = func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	n.files["https://mine.example/k8s/release/stable.txt"] = []byte("v1.34.1")
	c := n.client("", Mirror{"https://dl.k8s.io/", "https://mine.example/k8s"})
	c.transport.Answer, c.transport.retryWindow = time.Second, time.Millisecond
	if got, err := c.Kubernetes(t.Context(), Request{Spec: stable}); err != nil || n.count(stable) != 1 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestBadBytesGiveWayToTheNextSource(t *testing.T) {
	n, r := published(t)
	n.publish("https://cdn.dl.k8s.io/release", r.Version)
	n.files[kubectlURL(r.BaseURL)] = script("tampered")
	n.put(packageURL(r, "test"), tarball(map[string][]byte{"bin/ginkgo": script("alone")}))
	cache := t.TempDir()
	tests := n.expectFetch(t, n.client(cache))
	if !strings.HasPrefix(tests.Kubectl.Source, "https://cdn.") || !strings.HasPrefix(tests.E2E.Source, "https://cdn.") {
		t.Errorf("got %+v", tests)
	}
	if err := os.WriteFile(tests.E2E.Path, script("damaged"), 0o755); err != nil {
		t.Fatal(err)
	}
	if tests = n.expectFetch(t, n.client(cache)); !strings.HasPrefix(tests.Kubectl.Source, "the cache") || strings.HasPrefix(tests.E2E.Source, "the cache") {
		t.Errorf("got %+v", tests)
	}
}

func TestKubectlFallsBack(t *testing.T) {
	n, r := published(t)
	n.put(kubectlURL(r.BaseURL), []byte("\n<html>Sign in</html>"))
	if got := n.expectFetch(t, n.client(t.TempDir())).Kubectl.Source; got != packageURL(r, "client") {
		t.Errorf("kubectl comes from %s", got)
	}
	delete(n.files, packageURL(r, "client"))
	for version, ok := range map[string]bool{"v1.35.2": true, "v1.32.0": false} {
		dir := t.TempDir()
		t.Setenv("PATH", dir)
		if err := os.WriteFile(filepath.Join(dir, "kubectl"), script(`{"clientVersion": {"gitVersion": "`+version+`"}}`), 0o755); err != nil {
			t.Fatal(err)
		}
		tests, err := n.client(t.TempDir()).FetchTests(t.Context(), named134, "")
		if !ok {
			expectError(t, err, "a web page", "kubernetes-client", "more than one minor version")
		} else if err != nil || filepath.Dir(tests.Kubectl.Path) != dir {
			t.Errorf("got %+v, %v", tests.Kubectl, err)
		}
	}
}

func TestWithoutAChecksumTheFileMustBeAProgram(t *testing.T) {
	program, err := os.ReadFile(os.Args[0])
	if err != nil {
		t.Fatal(err)
	}
	n, r := newInternet(t), Release{BaseURL: "https://mine.example/1.36.0"}
	url, cache := r.BaseURL+"/"+platform+"/kops", t.TempDir()
	n.files[url] = script("anything")
	_, err = n.lenientClient(cache).FetchKops(t.Context(), r, "")
	expectError(t, err, "not a program")
	n.files[url] = program
	if file, err := n.lenientClient(cache).FetchKops(t.Context(), r, ""); err != nil || !strings.Contains(file.Source, "no checksum is published") {
		t.Errorf("got %+v, %v", file, err)
	}
	// A build that is staged again under the same name replaces the cached one.
	n.put(url, script("again"))
	if file, err := n.lenientClient(cache).FetchKops(t.Context(), r, ""); err != nil || file.Source != url {
		t.Errorf("got %+v, %v", file, err)
	}
}

func TestAnUnusableCacheIsNotFatal(t *testing.T) {
	n, _ := published(t)
	dir := t.TempDir()
	tests, err := n.client("/dev/null/cache").FetchTests(t.Context(), named134, dir)
	expectVersion(t, tests, err, "v1.34.1")
	if left, _ := os.ReadDir(dir); len(left) != 3 {
		t.Errorf("the directory holds %v", left)
	}
}

func TestTheCacheDropsWhatWasUsedLongestAgo(t *testing.T) {
	n, cache := newInternet(t), t.TempDir()
	c := clientOf(n.URL, Options{CacheDir: cache, CacheLimit: int64(2 * len(script("0")))})
	var paths []string
	for i := range 3 {
		r := Release{BaseURL: fmt.Sprintf("%s/1.%d.0", kopsHome, i)}
		n.put(fmt.Sprintf("https://github.com/kubernetes/kops/releases/download/v1.%d.0/kops-%s-%s", i, runtime.GOOS, runtime.GOARCH), script(fmt.Sprint(i)))
		file, err := c.FetchKops(t.Context(), r, "")
		if used := time.Now().Add(time.Duration(i-9) * time.Hour); err != nil || os.Chtimes(filepath.Dir(file.Path), used, used) != nil {
			t.Fatal(err)
		}
		paths = append(paths, file.Path)
	}
	for i, path := range paths {
		if _, err := os.Stat(path); (err == nil) != (i > 0) {
			t.Errorf("file %d: %v", i, err)
		}
	}
}

// Every later release must be able to read a cache in this format.
func TestFormat1OfTheCacheIsRead(t *testing.T) {
	cache, url := t.TempDir(), kopsHome+"/1.36.2/"+platform+"/kops"
	sum := fmt.Sprintf("%x", sha256.Sum256(script("kops")))
	for name, data := range map[string][]byte{
		"sha256/" + sum + "/kops": script("kops"),
		fmt.Sprintf("index/%x.json", sha256.Sum256([]byte(url+"#kops"))):                    fmt.Appendf(nil, `{"url": %q, "sha256": %q, "download": %[2]q, "checksummed": true}`, url, sum),
		fmt.Sprintf("markers/%x.json", sha256.Sum256([]byte("https://mine.example/m.txt"))): []byte(`{"version": "1.36.2", "baseURL": "` + kopsHome + `/1.36.2"}`),
	} {
		path := filepath.Join(cache, "v1", name)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, data, 0o755) != nil {
			t.Fatal(path)
		}
	}
	c := newInternet(t).client(cache)
	r, _ := c.Kops(t.Context(), Request{Spec: "https://mine.example/m.txt", AllowFallback: true})
	if file, err := c.FetchKops(t.Context(), r, ""); err != nil || file.SHA256 != sum {
		t.Errorf("got %+v, %v", file, err)
	}
}

func TestNodeBinariesComeFromAMirrorIfNeedBe(t *testing.T) {
	n, r := published(t)
	mirrored := "https://cdn.dl.k8s.io/release/v1.34.1"
	n.files[mirrored+"/bin/linux/arm64/kubelet"] = script("kubelet")
	if base, err := n.client("").FindKubelet(t.Context(), r, "arm64"); err != nil || base != mirrored {
		t.Errorf("got %s, %v", base, err)
	}
	_, err := n.client("").FindKubelet(t.Context(), r, "s390x")
	expectError(t, err, "linux/s390x/kubelet of v1.34.1")
}

func TestTerraformIsCheckedAgainstItsList(t *testing.T) {
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	member, _ := archive.Create("terraform")
	_, _ = member.Write(script("terraform"))
	archive.Close()
	n, dir, name := newInternet(t), "https://releases.hashicorp.com/terraform/1.5.5/", "terraform_1.5.5_"+runtime.GOOS+"_"+runtime.GOARCH+".zip"
	n.files[dir+name] = zipped.Bytes()
	for _, good := range []bool{false, true} {
		sums := map[bool][32]byte{true: sha256.Sum256(zipped.Bytes())}
		n.files[dir+"terraform_1.5.5_SHA256SUMS"] = fmt.Appendf(nil, "%x  other.zip\n%x  %s\n", sums[!good], sums[good], name)
		if _, err := n.client(t.TempDir()).FetchTerraform(t.Context(), "1.5.5", ""); (err == nil) != good {
			t.Errorf("a right checksum: %t; got %v", good, err)
		}
	}
}

func FuzzUntar(f *testing.F) {
	f.Add(tarball(map[string][]byte{"bin/kubectl": script("x")}))
	f.Fuzz(func(t *testing.T, data []byte) {
		dir := t.TempDir()
		d, err := cache{dir: dir}.newTempFile()
		if err != nil {
			t.Fatal(err)
		}
		defer d.discard()
		if err := untar(t.Context(), io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), map[string]*tempFile{"kubectl": d}); err != nil && !fetch.IsPermanent(err) {
			t.Errorf("a bad archive would be asked for again: %v", err)
		}
	})
}

// BenchmarkLargeTarball reports the peak memory of a process that fetches and unpacks 1 GB of incompressible data.
func BenchmarkLargeTarball(b *testing.B) {
	n, r := published(b)
	file, err := os.Create(filepath.Join(b.TempDir(), "large"))
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	hash := sha256.New()
	zipped, _ := gzip.NewWriterLevel(io.MultiWriter(file, hash), gzip.NoCompression)
	archive := tar.NewWriter(zipped)
	for name, padding := range map[string]int64{"bin/ginkgo": 1 << 30, "bin/e2e.test": 0} {
		_ = archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(script(r.Version))) + padding})
		_, _ = archive.Write(script(r.Version))
		_, _ = io.CopyN(archive, rand.NewChaCha8([32]byte{}), padding)
	}
	archive.Close()
	zipped.Close()
	n.files[packageURL(r, "test")+".sha256"] = fmt.Appendf(nil, "%x", hash.Sum(nil))
	n.handlers[packageURL(r, "test")] = func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, file.Name()) }
	for b.Loop() {
		cmd := helper(b, n, b.TempDir())
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, out)
		}
		b.ReportMetric(float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, "peak-MB")
	}
}

func TestTheReleasesCacheServesWithoutTheNetwork(t *testing.T) {
	if platform != "linux/amd64" {
		t.Skip("the release filled this cache on linux/amd64")
	}
	cache := t.TempDir()
	if err := os.CopyFS(cache, os.DirFS("testdata/released-cache")); err != nil {
		t.Fatal(err)
	}
	empty := newInternet(t)
	empty.expectFetch(t, empty.client(cache))
}
