package test

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/dump"
	"github.com/kubetest2kops/kubetest2-kops/internal/login"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/isolate"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/sshtest"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

const (
	sshdPath = "/usr/sbin/sshd"
	// One sshd plays two machines. The port is free, since the scenario has a network of its own.
	sshdAddress, sshdOtherAddress = "127.0.0.1:2222", "127.0.0.3:2222"
	// loginID is what the sandbox's only user is called in sshd's namespace. As root, sshd would need more users.
	loginID     = 1000
	sudoWarning = "sudo: unable to resolve host i-1: Name or service not known"
	addOnLines  = 25
)

// The machine is a control plane on which sudo warns, the login has no kubeconfig, and kubectl is where Flatcar has it.
// sshd, the shell, sysctl and kubectl are real.
func TestDumpThroughARealSSHD(t *testing.T) {
	for _, path := range []string{sshdPath, "/usr/sbin/sysctl"} {
		if _, err := os.Stat(path); err != nil {
			require(t, true, fmt.Errorf("install the packages openssh-server and procps, as .ci/run does: %w", err))
		}
	}
	scenario(t, sandbox.Config{}, func(w *world) {
		key := sshtest.NewKey(w)
		w.layOutMachine()
		w.startSSHD(key)
		// The second machine has no public address, so the dump has the first forward to it.
		inventory := w.write("inventory", "instances:\n- {name: control-plane, publicAddresses: ['%s']}\n- {name: behind, privateAddresses: ['%s']}\n",
			sshdAddress, sshdOtherAddress)
		source := dump.Source{
			Kops:       kops.Client{Path: w.write("kops", "#!/bin/sh\ncat %s\n", inventory)},
			Kubeconfig: filepath.Join(w.work, "none"), Nodes: kops.DumpOptions{PrivateKey: key.File}, Scratch: w.work,
		}
		collect := func(dir string) {
			_ = dump.Collect(w.ctx, source, w.artifactPath(dir)) // The collectors that need an API server fail.
			w.matches("the index", w.artifact(dir+"/"+dump.IndexFile), `"machine logs",\s+"result": "complete"`)
		}

		collect("with")
		w.matches("the logs of both machines", w.artifact("with/*/etcd.log"), `^(the newest line\n){2}$`)
		w.matches("the output of a command that fails", w.artifact("with/*/kubelet.log"), `^the first line\n`+sudoWarning+`\nthe journal is damaged\n`)
		w.matches("sysctls", w.artifact("with/*/sysctls"), `(?m)^kernel\.ostype = Linux$`)
		w.matches("the add-on's logs", w.artifact("with/*/external-dns.log"), fmt.Sprintf(`^(a line\n){%d}$`, 2*addOnLines))

		w.check(os.Remove("/opt/kops/bin/kubectl"))
		collect("without")
		w.matches("the add-on's logs", w.artifact("without/*/external-dns.log"), `has no kubectl`)
	})
}

// layOutMachine puts a machine's files in place of this one's. A login's PATH has only the directory machine/bin, so
// that no command reaches this machine's systemd.
func (w *world) layOutMachine() {
	w.write("machine/bin/sudo", "#!/bin/sh\necho '%s' >&2\nPATH=%s/machine/bin:/usr/sbin\nexec \"$@\"\n", sudoWarning, w.work)
	w.write("machine/bin/systemctl", "#!/bin/sh\necho kubelet.service\n")
	w.write("machine/bin/journalctl", "#!/bin/sh\necho the first line\necho the journal is damaged >&2\nexit 1\n")
	for _, name := range []string{"cat", "find"} {
		w.check(os.Symlink(w.Env.LookPath(name), filepath.Join(w.work, "machine/bin", name)))
	}

	var rotated bytes.Buffer
	zipper := gzip.NewWriter(&rotated)
	fmt.Fprintln(zipper, "an older line")
	w.check(zipper.Close())
	w.write("machine/var/log/etcd.log.1.gz", "%s", &rotated)
	w.write("machine/var/log/etcd.log", "the newest line\n")
	w.write("machine/opt/kops/bin/kubectl", "%s", must(os.ReadFile(toolCache.Conda("kubectl")))(w))
	w.write("machine/var/lib/kubectl/kubeconfig", "{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", w.serveAddOnLog())
	w.write("machine/etc/passwd", "%s:*:%d:%[2]d::%s:/bin/bash\n", sshtest.User, loginID, w.TempDir())
	for _, path := range []string{"/etc/passwd", "/var/log", "/var/lib", "/opt"} {
		w.check(isolate.Cover(path, filepath.Join(w.work, "machine", path)))
	}
}

// serveAddOnLog answers what kubectl asks an API server for the log of a pod, and returns the URL.
func (w *world) serveAddOnLog() string {
	const pods = "/api/v1/namespaces/kube-system/pods"
	mux := http.NewServeMux()
	for path, answer := range map[string]string{
		"/api":    `{"versions": ["v1"]}`,
		"/apis":   `{}`,
		"/api/v1": `{"groupVersion": "v1", "resources": [{"name": "pods", "kind": "Pod", "namespaced": true}]}`,
		pods:      `{"apiVersion": "v1", "kind": "PodList", "items": [{"metadata": {"name": "p", "namespace": "kube-system"}, "spec": {"containers": [{"name": "c"}]}}]}`,
	} {
		mux.HandleFunc(path, func(out http.ResponseWriter, _ *http.Request) {
			out.Header().Set("Content-Type", "application/json")
			fmt.Fprint(out, answer)
		})
	}
	mux.HandleFunc(pods+"/p/log", func(out http.ResponseWriter, r *http.Request) {
		lines, err := strconv.Atoi(r.FormValue("tailLines"))
		if err != nil {
			lines = addOnLines
		}
		fmt.Fprint(out, strings.Repeat("a line\n", min(lines, addOnLines)))
	})
	server := httptest.NewServer(mux)
	w.Cleanup(server.Close)
	return server.URL
}

// startSSHD runs sshd until the test ends. The key is its host key too.
func (w *world) startSSHD(key sshtest.Key) {
	authorized := w.write("authorized_keys", "%s", must(login.PublicKey(key.File, ""))(w))
	config := w.write("sshd_config", "ListenAddress %s\nListenAddress %s\nHostKey %s\nAuthorizedKeysFile %s\nSetEnv PATH=%s/machine/bin\nStrictModes no\nPidFile none\n",
		sshdAddress, sshdOtherAddress, key.File, authorized, w.work)
	log := filepath.Join(w.work, "sshd.log")
	ids := []syscall.SysProcIDMap{{ContainerID: loginID, HostID: 0, Size: 1}}
	sshd := exec.CommandContext(w.ctx, sshdPath, "-D", "-f", config, "-E", log)
	sshd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids}
	w.check(sshd.Start())
	w.Cleanup(func() {
		_ = sshd.Process.Kill() // It may have ended.
		_ = sshd.Wait()
		if w.Failed() {
			w.Logf("sshd's log:\n%s", must(os.ReadFile(log))(w))
		}
	})
	w.check(poll.For(w.ctx, time.Minute, 50*time.Millisecond, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", sshdAddress)
		if err != nil {
			return err
		}
		return conn.Close()
	}))
}
