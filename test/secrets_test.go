package test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
)

// madeUp returns a secret that has no known shape, so that only its value can give it away.
func madeUp(seed string) string {
	return "mu7" + strings.ToLower(base64.RawURLEncoding.EncodeToString([]byte(seed+seed)))
}

// expectNoSecrets searches the output and every artifact for each secret, plain and in base64 at each alignment.
func (p *process) expectNoSecrets(secrets map[string]string) {
	w := p.w
	w.Helper()
	texts := map[string][]byte{"the output": []byte(p.output())}
	w.check(filepath.WalkDir(w.artifactPath(""), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			texts[strings.TrimPrefix(path, w.work)], err = os.ReadFile(path)
		}
		return err
	}))
	for what, secret := range secrets {
		forms := []string{secret}
		for shift := range 3 {
			rest := secret[shift:]
			forms = append(forms, base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
		}
		for where, text := range texts {
			for _, form := range forms {
				if bytes.Contains(text, []byte(form)) {
					w.Errorf("%s holds %s as %s", where, what, form)
				}
			}
		}
	}
}

// keyLine returns a line from the middle of a PEM file in the working directory.
func (w *world) keyLine(name string) string {
	w.Helper()
	data, err := os.ReadFile(filepath.Join(w.work, name))
	w.check(err)
	lines := strings.Split(string(data), "\n")
	return lines[len(lines)/2]
}

// leak prints what a careless test might, without any name or marker beside the secrets.
const leak = `#!/bin/sh
kubectl config view --raw -o 'jsonpath={.users[0].user.client-key-data}' | base64 -d >admin.pem
cp "$KUBE_SSH_KEY_PATH" ssh.pem
{
	printenv MY_API_TOKEN SLACK_WEBHOOK_URL
	printf 'u:%s' "$MY_API_TOKEN" | base64
	awk '{print $3}' ~/.aws/credentials
	grep -hv -e ----- admin.pem ssh.pem
	kubectl get secret s249 -o 'jsonpath={.data.db}' | base64 -d
	echo ' is in kube-system'
} | tee "$ARTIFACTS/$1.txt"
kubectl config view --raw >"$ARTIFACTS/$1.yaml"
`

func TestNoSecretReachesTheLogOrAnArtifact(t *testing.T) {
	scenario(t, with(), func(w *world) {
		secrets := map[string]string{
			"--env": madeUp("env"), "the webhook": madeUp("hook"), "AWS's key": moto.SecretKey,
			"the last Secret": madeUp("s249"), "the tester's Secret": madeUp("late"), "the deleted Secret": madeUp("gone"),
		}
		w.setenv("SLACK_WEBHOOK_URL=https://chat.example/" + secrets["the webhook"])
		var objects strings.Builder
		for i := range 250 {
			fmt.Fprintf(&objects, "{apiVersion: v1, kind: Secret, metadata: {name: s%03d}, stringData: {db: %s, where: kube-system}}\n---\n", i, madeUp(fmt.Sprint("s", i)))
		}
		fmt.Fprintf(&objects, "{apiVersion: v1, kind: Event, metadata: {name: e}, involvedObject: {namespace: default}, message: saw %s}\n", secrets["the last Secret"])
		w.write("objects.yaml", "%s", &objects)
		w.write("leak", "%s", leak)
		w.write("before", "#!/bin/sh\nkubectl create -f objects.yaml >/dev/null && ./leak before\n")
		w.write("tester", `#!/bin/sh
./leak tester
kubectl create secret generic gone --from-literal=db=%[1]s && kubectl delete secret gone
kubectl create secret generic late --from-literal=db=%[2]s
echo '{"saw": ["%[1]s", "%[2]s"]}' >"$ARTIFACTS/saw.json"
echo '<testsuite><testcase name="a"/><testcase name="b"><failure>%[2]s, password: a&amp;b</failure></testcase></testsuite>' >"$ARTIFACTS/junit_01.xml"
exit 1
`, secrets["the deleted Secret"], secrets["the tester's Secret"])

		job := w.start(small("--up", "--down", "--env=MY_API_TOKEN="+secrets["--env"], smallArgs+" --set=cluster.spec.kubeAPIServer.auditLogPath=/var/log/"+secrets["--env"],
			"--pre-test-cmd=./before", "--post-test-cmd=./leak,after", "--test=exec", "--", "./tester")...).fails()
		secrets["the admin key"], secrets["the SSH key"] = w.keyLine("admin.pem"), w.keyLine("ssh.pem")
		job.expectNoSecrets(secrets)

		w.expectMetadata("tests-passed", "1")
		w.expectMetadata("tests-failed", "1")
		w.check(xml.Unmarshal([]byte(w.artifact("junit_01.xml")), new(struct{})))
		w.check(json.Unmarshal([]byte(w.artifact("saw.json")), new(any)))
		w.matches("the tester's file", w.artifact("tester.txt"), `\[redacted\] is in kube-system`)
		w.matches("the events", w.artifact("diagnostics/events.txt"), `saw \[redacted\]`)
		w.matches("the traces", w.artifact("otlp/*"), `auditLogPath=/var/log/\*+`)
		w.expectClean()
	})
}

// leakingJob returns the flags of a job whose --create-args and whose tester's file hold a secret.
func leakingJob(secret, afterwards string, more ...string) []string {
	return unbooted(append(more, "--up", "--down", "--skip-dump", "--env=MY_API_TOKEN="+secret, noDNS+" --cloud-labels=note="+secret,
		"--test=exec", "--", "sh", "-c", "printenv MY_API_TOKEN >$ARTIFACTS/env.txt; echo written; "+afterwards)...)
}

func TestFilesAreMaskedAfterASignal(t *testing.T) {
	long(t)
	scenario(t, noBoot(), func(w *world) {
		job := w.start(leakingJob(madeUp("env"), "sleep 600")...).await(`(?m)^written`).signal(syscall.SIGTERM).fails()
		job.expectNoSecrets(map[string]string{"--env": madeUp("env")})
		w.matches("the tester's file", w.artifact("env.txt"), `^\[redacted\]`)
		w.expectClean()
	})
}

func TestFilesAreMaskedUnderKubetest2sOwnDriver(t *testing.T) {
	long(t)
	scenario(t, noBoot(), func(w *world) {
		job := w.start(append([]string{"stock"}, leakingJob(madeUp("env"), "true")[2:]...)...).passes()
		job.expectNoSecrets(map[string]string{"--env": madeUp("env")})
		w.matches("the tester's file", w.artifact("env.txt"), `^\[redacted\]`)
	})
}

func TestALaterCommandReadsTheFilesOfAnEarlierOne(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		w.write("before", `#!/bin/sh
printenv MY_API_TOKEN >"$ARTIFACTS/token"
{ printenv MY_API_TOKEN; sleep 2; echo later; touch done; } >"$ARTIFACTS/server.log" 2>&1 &
`)
		job := w.start(leakingJob(madeUp("env"), "cmp $ARTIFACTS/token $ARTIFACTS/env.txt && until [ -e done ]; do sleep 0.1; done", "--pre-test-cmd=./before")...).passes()
		job.expectNoSecrets(map[string]string{"--env": madeUp("env")})
		w.matches("the server's log", w.artifact("server.log"), `^\[redacted\]\nlater`)
	})
}
