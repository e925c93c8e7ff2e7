package test

import (
	"encoding/base64"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
)

func TestSecretsReachNoArtifact(t *testing.T) {
	const (
		inEnv, inFlag, inSecret = "planted-env-7f3a", "planted-flag-91bc", "planted-secret-c44d"
		inLog, keyLine          = "planted-log-0e12", "cGxhbnRlZC1rZXktbGluZS1vZi1hLXByaXZhdGUta2V5"
	)
	nodeLog := "agent: password=" + inLog + "\nagent: echoing " + inSecret + " and " + inEnv +
		"\n-----BEGIN RSA PRIVATE KEY-----\n" + keyLine + "\n-----END RSA PRIVATE KEY-----\nagent: still here\n"
	scenario(t, sandbox.Config{NodeLog: nodeLog}, func(w *world) {
		w.setenv("DEPLOY_TOKEN=" + inEnv)
		w.write("secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: planted}, stringData: {note: %s}}", inSecret)
		tester := w.write("test.sh", "#!/bin/sh\nkubectl apply -f secret.yaml\nenv\ncat ~/.kube/config $KUBE_SSH_KEY_PATH\n"+
			`printf 'Error: <script>alert(1)</script> \001\033 %%s\n' "$DB_PASSWORD" >&2`+"\nexit 3\n")
		job := w.start(small("--up", "--down", "-v=6", "--env=DB_PASSWORD="+inFlag, "--env-file=_artifacts/env", "--rundir-in-artifacts", "--test=exec", "--", tester)...)
		job.expectCause("Up !Test Down", "command-failed", `<script>alert`)

		texts := map[string]string{"the output": job.output()}
		w.check(filepath.WalkDir(w.artifactPath(""), func(path string, entry fs.DirEntry, err error) error {
			if data, _ := os.ReadFile(path); entry.Name() != "kops" {
				texts[path] = string(data)
			}
			return err
		}))
		secrets := []string{inEnv, inFlag, inSecret, inLog, keyLine, base64.StdEncoding.EncodeToString([]byte(inSecret)), "PRIVATE KEY-----", "client-key-data: LS0"}
		for where, text := range texts {
			for _, secret := range secrets {
				if strings.Contains(text, secret) {
					w.Errorf("%s holds %s", where, secret)
				}
			}
		}
		w.matches("a journal", w.artifact("i-*/journal.log"), `password=\[redacted\]`, `still here`)
		w.matches("the Secrets", w.artifact("cluster-info/default/secrets.yaml"), `name: planted`)
		if strings.Contains(w.artifact("report.html"), "<script>") {
			w.Error("the report holds the log's markup")
		}
	})
}
