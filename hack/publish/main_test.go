package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
)

const tag = "v1.2.3"

// A github holds one release, and serves its files once that is no draft.
type github struct {
	*httptest.Server
	mu      sync.Mutex
	release release
	assets  map[string][]byte
}

func newGitHub(t *testing.T) *github {
	g, mux := &github{assets: map[string][]byte{}}, http.NewServeMux()
	store := func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewDecoder(r.Body).Decode(&g.release)
		g.release.URL, g.release.UploadURL = g.URL+"/repos/owner/name/releases/1", g.URL+"/uploads{?name,label}"
		_ = json.NewEncoder(w).Encode(g.release)
	}
	mux.HandleFunc("POST /repos/owner/name/releases", store)
	mux.HandleFunc("PATCH /repos/owner/name/releases/1", store)
	mux.HandleFunc("POST /uploads", func(_ http.ResponseWriter, r *http.Request) {
		g.assets[r.URL.Query().Get("name")], _ = io.ReadAll(r.Body)
	})
	mux.HandleFunc("GET /download/{tag}/{name}", func(w http.ResponseWriter, r *http.Request) {
		content, found := g.assets[r.PathValue("name")]
		if !found || g.release.Draft || r.PathValue("tag") != g.release.Tag {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = w.Write(content)
	})
	g.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		defer g.mu.Unlock()
		if r.Method != http.MethodGet && r.Header.Get("Authorization") != "Bearer token" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(g.Close)
	for name, value := range map[string]string{"API_URL": g.URL, "REPOSITORY": "owner/name", "REF_NAME": tag, "TOKEN": "token"} {
		t.Setenv("GITHUB_"+name, value)
	}
	return g
}

func shell(t *testing.T, dir, script string, env ...string) (string, error) {
	out, err := proc.Command{Path: "sh", Args: []string{"-ec", script}, Dir: dir, Env: environ.Env(env)}.Output(t.Context())
	return string(out), err
}

// published publishes programs that print "ours".
func published(t *testing.T) (g *github, archive string) {
	g, dist := newGitHub(t), t.TempDir()
	name := fmt.Sprintf("kubetest2-kops-%s-%s-%s", tag, runtime.GOOS, runtime.GOARCH)
	_, err := shell(t, "..", `mkdir "$DIST/$NAME"
for program in kubetest2-kops kops-e2e; do printf '#!/bin/sh\necho ours\n' >"$DIST/$NAME/$program"; done
chmod +x "$DIST/$NAME"/*
tar -C "$DIST" -czf "$DIST/$NAME.tar.gz" "$NAME"
./checksums `+tag+` "$DIST"`, "DIST="+dist, "NAME="+name)
	if err == nil {
		err = publish(t.Context(), dist)
	}
	if err != nil {
		t.Fatal(err)
	}
	return g, name + ".tar.gz"
}

// project has the manual's patch, around a recipe that installs another deployer.
func project(t *testing.T, g *github) (dir string) {
	page, err := os.ReadFile("../../docs/migration.md")
	patch := regexp.MustCompile("(?s)```make\n(.*?)```").FindSubmatch(page)
	if err != nil || patch == nil {
		t.Fatal("the manual has no patch", err)
	}
	makefile := strings.NewReplacer(
		"https://github.com/kubetest2kops/kubetest2-kops/releases", g.URL,
		"# The present recipe stays here.", `d=$${GOBIN:-$$GOPATH/bin}; mkdir -p $$d; printf '#!/bin/sh\necho upstream\n' >$$d/kubetest2-kops; chmod +x $$d/*`,
	).Replace(string(patch[1]))
	dir = t.TempDir()
	if err := safefile.Write(filepath.Join(dir, "Makefile"), []byte(makefile), 0o644); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KOPS_E2E_RELEASES", g.URL+"/download")
	t.Setenv("GOPATH", filepath.Join(dir, "go"))
	t.Setenv("GOBIN", "")
	t.Setenv("GOENV", "off")
	return dir
}

// Prow's runner.sh puts GOPATH's programs first, and some scripts a directory of their own.
const (
	underRunner = `PATH=$GOPATH/bin:$PATH; make -s test-e2e-install >&2; kubetest2-kops`
	withOwnBin  = `PATH=$PWD/own:$GOPATH/bin:$PATH; GOBIN=$PWD/own make -s test-e2e-install >&2; kubetest2-kops`
)

func TestOneVariableSwitchesAJobAndSwitchesItBack(t *testing.T) {
	g, _ := published(t)
	dir := project(t, g)
	for _, script := range []string{underRunner, withOwnBin} {
		for _, c := range [][2]string{{"", "upstream"}, {tag, "ours"}, {"", "upstream"}} {
			if out, err := shell(t, dir, script, "KOPS_E2E_VERSION="+c[0]); out != c[1]+"\n" {
				t.Errorf("with %q, %s ran %q: %v", c[0], script, out, err)
			}
		}
	}
}

func TestAChangedArchiveOrAnUnknownVersionInstallsNothing(t *testing.T) {
	g, archive := published(t)
	dir := project(t, g)
	g.mu.Lock()
	g.assets[archive] = append(g.assets[archive], 0)
	g.mu.Unlock()
	for version, says := range map[string]string{tag: "nothing was installed", "v9.9.9": "404"} {
		_, err := shell(t, dir, underRunner, "KOPS_E2E_VERSION="+version)
		installed, _ := os.ReadDir(filepath.Join(dir, "go", "bin"))
		if err == nil || !strings.Contains(err.Error(), says) || len(installed) > 0 {
			t.Errorf("%s installs %v: %v", version, installed, err)
		}
	}
}

func TestAFailedUploadLeavesADraft(t *testing.T) {
	g, dist := newGitHub(t), t.TempDir()
	if err := os.WriteFile(filepath.Join(dist, "kubetest2-kops-"+tag+"-linux-amd64.tar.gz"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	if err := publish(t.Context(), dist); err == nil || !g.release.Draft {
		t.Errorf("without its checksums, the release is %+v: %v", g.release, err)
	}
}
