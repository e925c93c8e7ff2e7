package redact

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// marked matches the secrets in a sample, which are written between « and ».
var marked = regexp.MustCompile(`«.*?»`)

var secretSamples = []string{
	"aws_secret_access_key = «wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY»",
	"aws_secret_access_key=«/var/run/K7MDENG/bPxRfiCYEXAMPLEKEY12345»",
	"aws_session_token\t=\t«IQoJb3JpZ2luX2VjE//////////wEaCXVz+t==»",
	"password:   «x»",
	"  - password: «correct horse battery» # the default",
	"user: bob password: «hunter» role: admin",
	"token: «abc»",
	"token: «/Xk3Jd8/aQ0zP1mN5»",
	"api_key: '«it''s»'",
	`{"SecretAccessKey": "«a\"b c\\»", "Expiration": "soon"}`,
	`{"password":«1234»,"user":"me"}`,
	`msg="{\"SessionToken\":\"«a\\\"b»\",\"a\":1}"`,
	`"[default]\naws_secret_access_key = «abc/def»\nregion = eu-west-1\n"`,
	"\x1b[34;1m\"password\"\x1b[0m\x1b[1;39m: \x1b[0m\x1b[0;32m\"«pw»\"\x1b[0m",
	"export AWS_SECRET_ACCESS_KEY=«/abc+def»",
	`declare -x DB_PASS="«a b»"`,
	"+ MYSQL_PWD=«a,b;c&d» STRIPE_KEY=«sk_1» mysql",
	`$env:API_TOKEN = '«a'\''b»'`,
	`  secret_key = "«a b»"`,
	`password := "«x»"`,
	"PASSWORD ?= «x»",
	`:password => '«x y»', 'token'=>"«z»"`,
	`os.environ["DB_PASSWORD"] = b"«x»"`,
	"login --password «x» --token '«a b»' --user me",
	"login '--password=«a b»' --api-key=«k» -Dtrust.password2=«c»",
	`["--password", "«x»", "--token", "--verbose"]`,
	"aws configure set aws_secret_access_key «abc» --profile p",
	"aws configure --profile p set profile.p.aws_session_token «abc»",
	"ENV DB_PASSWORD «x»",
	"machine example.com login me password «x»",
	"<SecretAccessKey>«/a+b»</SecretAccessKey><sts:SessionToken>«c»</sts:SessionToken>",
	"  <SessionToken>\n   «AQoDYXdz»\n   «EPT//w==»\n  </SessionToken>\n  <Expiration>soon</Expiration>",
	"https://host/?X-Amz-Security-Token=«a%2Fb»&X-Amz-Date=1",
	"Server=db;Pwd=«x»;Database=d;AccountKey=«a/b==»;",
	"{AccessKeyID:a SecretAccessKey:«b» SessionToken:«c»}",
	"map[X-Amz-Security-Token:[«abc1»] Accept:[*/*]]",
	`{"auth": "«dXNlcjpwYXNzd29yZA==»"}`,
	"  tls.key: «LS0tLS1CRUdJTiBSU0E»",
	`"Authorization": ["Basic «dTpw»"]`,
	"password: |-\n  «one»\n\n  «two»\nuser: me",
	`[{"name":"API_TOKEN","value":"«x»"},{"name":"A","value":"b"}]`,
	"  \"name\": \"API_TOKEN\",\n  \"value\": \"«x»\"",
	"&EnvVar{Name:DB_PASSWORD,Value:«x»,ValueFrom:nil,}",
	"token-«eyJhbGciOiJI.eyJzdWIiOiIx.c2ln» «eyJhbGciOiJI.eyJzdWIiOiIx.»",
	"+ docker login -u me -p «hunter» registry.example",
	"helm registry login r.example -p '«a b»' && /usr/bin/podman login -p=«x» r; az login --service-principal -p «y»",
	"mysql -u root -p«hunter» db | mysqldump -h db -p'«a b»'",
	"sshpass -p «hunter» ssh -p 22 host",
	"kubectl create secret generic s --from-literal=db=«x» --from-literal a='«b c»' '--from-literal=d=«e f»' --from-literal=\"g=«h i»\" -n ns",
	"- value: «x»\n  name: API_TOKEN\n- value: b\n  name: A\n- name: DB_PASSWORD",
	"  \"value\": \"«x»\",\n  \"name\": \"API_TOKEN\"",
	`[{"value":"«x»","name":"API_TOKEN"},{"value":"b","name":"A"}]`,
	"{\"password\":\n    \"«x»\",\n \"user\":\n \"me\"}",
	"apiVersion: v1\ndata:\n  a: «aHVudGVy»\n  b: «/w==»\nkind: Secret\ntype: YWJj",
	"- data:\n    a: «aHVudGVy»\n  stringData:\n    b: «c d»\n  kind: Secret",
	"  \"data\": {\n    \"a\": \"«aHVudGVy»\"\n  },\n  \"kind\": \"Secret\"",
	`{"apiVersion":"v1","data":{"a":"«aHVudGVy»","b":"«eA==»"},"stringData":{"c":"«d»"},"kind":"Secret"}`,
	"Cookie: «session=abc; theme=dark»",
	`curl -H 'Cookie: «id=abc»' --cookie "«a=b»" {"Set-Cookie": ["«id=abc; Path=/»"]}`,
	"POST https://hooks.slack" + ".com/services/«T0/B0/x1» https://discord" + ".com/api/webhooks/«1/a-b» ok",
	"SLACK_WEBHOOK_URL=«https://chat.example/abc»",
	"got «gh" + "p_" + tokenBody + "», «github" + "_pat_1_" + tokenBody + "» and «xo" + "xb-1-" + tokenBody + "».",
	"«AI" + "za" + tokenBody + "» «ya" + "29.c." + tokenBody + `»\n«dop` + "_v1_" + tokenBody + "»",
}

var tokenBody = strings.Repeat("a1B", 12)

var ordinarySamples = []string{
	"secretName: x",
	"token: /var/run/token",
	"  - key: node-role.kubernetes.io/control-plane",
	`{"key":"CriticalAddonsOnly","operator":"Exists"}, {Key:ToBeDeletedByClusterAutoscaler}`,
	"topologyKey: kubernetes.io/hostname",
	`"Syncing" key="kube-system/coredns-5d78c9869d" secret="kube-system/coredns-token"`,
	"rootVolumeEncryptionKey: arn:aws:kms:eu-west-1:1:key/1234abcd",
	"key=/registry/pods/default/MyPod1",
	"automountServiceAccountToken: false",
	"  - serviceAccountToken:\n      path: token",
	"secret:\n  secretName: x",
	`"secret": {"secretName": "x"}, "token": null, "password": ""`,
	"VolumeSource{Secret:&SecretVolumeSource{SecretName:x,},ServiceAccountToken:nil,AutomountServiceAccountToken:*true,}",
	"password:  8 bytes",
	"  DB_PASSWORD:  <set to the key 'password' in secret 'db'>  Optional: false",
	"--ssh-private-key=/tmp/TestUp123/001/id_rsa --token-file /x --ssh-private-key ~/.ssh/id --password-stdin me",
	"KUBE_SSH_KEY=/Users/Me/key PWD=/home/me OLDPWD=/",
	`PASSWORD=$DB_PASSWORD TOKEN="${TOKEN}" secret=$(cat x) password: {{ .Values.x }}`,
	"--- PASS: TestToken (0.00s)",
	"      --token string   Bearer token for authentication",
	"the --password flag is required, and the secret is that the key to a token is its password",
	"api error ExpiredToken: The security token included in the request is expired",
	"ExpiredToken: The provided token has expired.",
	`error getting secret: secrets "x" not found`,
	`failed to fetch token: Post "https://host/token": EOF`,
	"failed to get token: Unauthorized",
	"invalid password: must be longer",
	"open /etc/db/password: no such file or directory",
	"failed to refresh cached credentials: NoCredentialProviders",
	"arn:aws:secretsmanager:eu-west-1:1:secret:db-AbCdEf registry.example/token:v1.2",
	`if password == "" || token != x {`,
	`echo "Password: "`,
	"Usage: login <password> <user>",
	"<Key>kubernetes.io/cluster/a</Key>",
	"mkdir -p /x; docker run -p 80:80 image login; ssh -p 22 host; mysql -p db; docker login -p $PASSWORD r",
	"- name: A\n  value: b\n- name: API_TOKEN\n  valueFrom: {}",
	"data:\n  enabled: \"true\"\n  mode: iptables\n  port: \"8080\"\nkind: ConfigMap",
	`"metadata":{"name":"YWJj"} npm_config_registry_of_the_company cookie: not set, webhook="cert-manager"`,
}

func TestAssignmentsAreMasked(t *testing.T) {
	for _, sample := range secretSamples {
		for _, end := range []string{"", "\n", "\r\n"} {
			text, want := strings.NewReplacer("«", "", "»", "").Replace(sample)+end, marked.ReplaceAllString(sample, Mask)+end
			// Masking twice must change nothing, because the report masks errors that are already masked.
			if got := New(nil).String(text); got != want || New(nil).String(want) != want {
				t.Errorf("%q\n got %q, and then %q\nwant %q", text, got, New(nil).String(want), want)
				break
			}
		}
	}
}

func TestOrdinaryTextIsKept(t *testing.T) {
	for _, text := range ordinarySamples {
		if got := New(nil).String(text + "\n"); got != text+"\n" {
			t.Errorf("%q\nbecame %q", text, got)
		}
	}
}

// assignedSecretNeverShows generates a name, an assignment form and a value, and may wrap them in JSON strings.
func assignedSecretNeverShows(t *rapid.T) {
	name := rapid.SampledFrom([]string{
		"aws_secret_access_key", "AWS_SESSION_TOKEN", "SecretAccessKey", "password", "db.passwd", "DB_PASS", "client-secret", "token", "apiKey", "private_key",
	}).Draw(t, "name")
	form := rapid.SampledFrom([]string{
		"N=V", "N = V", "N\t=\tV", "N:   V", "export N=V", "N := V", "N => V", "run --N V", "run --N=V", "aws configure set N V", "<N>V</N>",
		`N = "V"`, `"N": "V"`, `{"N":"V"}`, "N: 'V'", `'N' => 'V'`, `run --N "V"`,
	}).Draw(t, "form")
	// No form contains Q, Z or 7, so any of these in the output has leaked from the value.
	pattern := `/?[QZ7][QZ7/+=.!@#%^*_-]{0,60}`
	if strings.Contains(form, `V"`) || strings.Contains(form, "V'") {
		pattern = `/?[QZ7][QZ7/+=.!@#%^*_ ,;:&(){}<>-]{0,60}`
	}
	value := rapid.StringMatching(pattern).Filter(func(v string) bool { return !strings.HasPrefix(v, "/7") }).Draw(t, "value")
	text := rapid.SampledFrom([]string{"", "  ", "I0801 12:00:00 main.go:1] ", "[default]\n"}).Draw(t, "before") +
		strings.NewReplacer("N", name, "V", value).Replace(form) + rapid.SampledFrom([]string{"", "\n", "\r\n"}).Draw(t, "end")
	for range rapid.IntRange(0, 2).Draw(t, "wrappings") {
		var wrapped strings.Builder
		encoder := json.NewEncoder(&wrapped)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(text); err != nil {
			t.Fatal(err)
		}
		text = wrapped.String()
	}
	if got := New(nil).String(text + "\nkept\n"); strings.ContainsAny(got, "QZ7") || !strings.Contains(got, name) || !strings.HasSuffix(got, "\nkept\n") {
		t.Fatalf("%s\nbecame %s", text, got)
	}
}

func TestAssignedSecretNeverShows(t *testing.T) { rapid.Check(t, assignedSecretNeverShows) }

func FuzzAssignment(f *testing.F) { f.Fuzz(rapid.MakeFuzz(assignedSecretNeverShows)) }

// FuzzAnyText checks that masking only replaces parts of a text, and does not depend on how it is split.
func FuzzAnyText(f *testing.F) {
	for _, sample := range append(secretSamples, ordinarySamples...) {
		f.Add(strings.NewReplacer("«", "", "»", "").Replace(sample), uint(7))
	}
	f.Fuzz(func(t *testing.T, text string, cut uint) {
		got := New(nil).String(text)
		var split strings.Builder
		w := New(nil).Writer(&split)
		cut %= uint(len(text) + 1)
		fmt.Fprint(w, text[:cut])
		fmt.Fprint(w, text[cut:])
		if w.Close(); split.String() != got {
			t.Fatalf("whole, it gives %q; split, %q", got, &split)
		}
		rest := text
		for line := range strings.Lines(got) {
			for kept := range strings.SplitSeq(line, Mask) {
				var found bool
				if _, rest, found = strings.Cut(rest, kept); !found {
					t.Fatalf("%q became %q", text, got)
				}
			}
		}
	})
}

func BenchmarkMasking(b *testing.B) {
	for _, c := range []struct{ name, lines string }{
		{"plain", "I0801 12:00:00.000000 466 framework.go:12] Waiting up to 5m0s for pod to be running and ready, found phase Pending\n"},
		{"key", `I0801 12:00:00.000000 466 controller.go:12] "Syncing" key="kube-system/coredns" toleration={key: node.kubernetes.io/not-ready}` + "\n"},
		{"base64", strings.Join(randomValues(1100)[1000:], "\n") + "\n"},
		{"ordinary", strings.Join(ordinarySamples, "\n") + "\n"},
		{"secrets", strings.NewReplacer("«", "", "»", "").Replace(strings.Join(secretSamples, "\n")) + "\n"},
	} {
		b.Run(c.name, func(b *testing.B) {
			const total, pipeRead = 256 << 20, 32 << 10
			block := []byte(strings.Repeat(c.lines, pipeRead/len(c.lines)))
			r := knowing(randomValues(1000)...)
			b.SetBytes(int64(total / len(block) * len(block)))
			for b.Loop() {
				w := r.Writer(io.Discard)
				for range total / len(block) {
					_, _ = w.Write(block)
				}
			}
		})
	}
}
