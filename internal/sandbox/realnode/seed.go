package realnode

import (
	"bytes"
	"crypto/x509/pkix"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kubetest2kops/kubetest2-kops/internal/safefile"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/dnsd"
)

//go:embed files
var templates embed.FS

// Shared is where a node sees its Seed.
const Shared = "/seed"

// Seed is the directory through which the node gets its files. Its boot script copies the tree beneath root/ from there.
func (n Node) Seed() string { return filepath.Join(n.Dir, "seed") }

// Prepare writes the node's files.
func (n Node) Prepare() error {
	files, err := n.render("system.txtar")
	if err != nil {
		return err
	}
	files["root/etc/ssl/certs/ca-certificates.crt"] = n.Trust
	if n.Kubernetes != nil {
		if err := n.addKubernetes(files); err != nil {
			return err
		}
	}
	errs := []error{os.MkdirAll(filepath.Join(n.Dir, "root"), 0o755), n.SetLogin("", nil)}
	for name, data := range files {
		errs = append(errs, safefile.Write(filepath.Join(n.Seed(), name), data, 0o644))
	}
	// The node reads these as another user, whatever the umask.
	errs = append(errs, filepath.WalkDir(n.Seed(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return os.Chmod(path, 0o755)
	}))
	return errors.Join(errs...)
}

// render returns the files of an archive of templates.
func (n Node) render(archive string) (map[string][]byte, error) {
	functions := template.FuncMap{"onHost": onHost, "dir": filepath.Dir, "gateway": func() string { return dnsd.GatewayAddress }}
	parsed, err := template.New(archive).Funcs(functions).ParseFS(templates, "files/"+archive)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	if err := parsed.Execute(&text, n); err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, file := range txtar.Parse(text.Bytes()).Files {
		files[file.Name] = file.Data
	}
	return files, nil
}

func (n Node) addKubernetes(files map[string][]byte) error {
	const dir = "root/etc/kubernetes/"
	more, err := n.render("kubernetes.txtar")
	if err != nil {
		return err
	}
	maps.Copy(files, more)
	k := n.Kubernetes
	files[dir+"ca.crt"] = k.Authority.Cert
	// Only the control plane runs static pods, and kops gives its root user an administrator's kubeconfig.
	subjects := map[string]pkix.Name{
		"kubelet":    {CommonName: "system:node:" + n.Name, Organization: []string{"system:nodes"}},
		"kube-proxy": {CommonName: "system:kube-proxy"},
	}
	if len(k.StaticPods) > 0 {
		subjects["admin"] = pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}}
	}
	for name, subject := range subjects {
		pair, err := k.Authority.Issue(subject, n.Name, n.Address)
		if err != nil {
			return err
		}
		files[dir+name+".pem"] = slices.Concat(pair.Cert, pair.Key)
		files[dir+name+".conf"] = bytes.ReplaceAll(more["kubeconfig"], []byte("NAME"), []byte(name))
	}
	for name, manifest := range k.StaticPods {
		files[dir+"manifests/"+name+".json"] = manifest
	}
	return nil
}

var userName = regexp.MustCompile(`^[a-z_][a-z0-9_.-]*$`)

// SetLogin makes user the node's one ordinary user, with these public keys. It works while the node runs.
func (n Node) SetLogin(user string, keys []string) error {
	passwd := "root:*:0:0::/root:/bin/bash\nsshd:*:100:65534::/run/sshd:/bin/false\n"
	if userName.MatchString(user) {
		passwd += fmt.Sprintf("%s:*:1000:1000::/home/user:/bin/bash\n", user)
	}
	return errors.Join(
		safefile.Write(filepath.Join(n.Seed(), "passwd"), []byte(passwd), 0o644),
		safefile.Write(filepath.Join(n.Seed(), "authorized_keys"), []byte(strings.Join(keys, "\n")+"\n"), 0o644))
}
