package kube

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd/api"
)

// configOf returns a kubeconfig with a cluster, user and context for each name, as kops writes them. The last is current.
func configOf(names ...string) *api.Config {
	file := api.NewConfig()
	for _, name := range names {
		file.Clusters[name], file.AuthInfos[name] = &api.Cluster{Server: "https://" + name}, &api.AuthInfo{Token: name}
		file.Contexts[name], file.CurrentContext = &api.Context{Cluster: name, AuthInfo: name}, name
	}
	return file
}

func TestExtract(t *testing.T) {
	now := time.Now()
	public, private, _ := ed25519.GenerateKey(nil)
	expired := &x509.Certificate{NotAfter: now.Add(-time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, expired, expired, public, private)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		change func(*api.Config)
		flaw   string
	}{
		"as written": {func(*api.Config) {}, ""},
		"renamed":    {func(f *api.Config) { f.Contexts["mine"] = f.Contexts["a"]; delete(f.Contexts, "a") }, ""},
		"repointed":  {func(f *api.Config) { f.Contexts["a"].Cluster = "b" }, "no context"},
		"no user":    {func(f *api.Config) { delete(f.AuthInfos, "a") }, "incomplete"},
		"expired": {func(f *api.Config) {
			f.AuthInfos["a"].ClientCertificateData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
		}, "expired at"},
	} {
		file := configOf("a", "b")
		c.change(file)
		switch own, err := Extract(file, "a", now); {
		case c.flaw != "":
			if err == nil || !strings.Contains(err.Error(), c.flaw) {
				t.Errorf("%s: got %v, want %q", name, err, c.flaw)
			}
		case err != nil || own.CurrentContext != "a" || len(own.AuthInfos) != 1 || own.Clusters[own.Contexts["a"].Cluster].Server != "https://a":
			t.Errorf("%s: got %+v, %v", name, own, err)
		}
	}
}

func TestMergeKeepsTheCurrentContext(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "config")
	for _, name := range []string{"first", "second"} {
		if err := Merge(path, configOf(name)); err != nil {
			t.Fatal(err)
		}
	}
	if file, err := Load(path); err != nil || file.CurrentContext != "first" || len(file.Contexts) != 2 || file.AuthInfos["second"].Token != "second" {
		t.Errorf("got %+v, %v", file, err)
	}
}
