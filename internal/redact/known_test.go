package redact

import (
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// randomValues returns the same values at each call, of 24 to 96 characters.
func randomValues(count int) (values []string) {
	source := rand.NewChaCha8([32]byte{})
	for i := range count {
		data := make([]byte, 18+i%55)
		_, _ = source.Read(data)
		values = append(values, base64.RawStdEncoding.EncodeToString(data))
	}
	return values
}

func TestAnOpenWriterMasksWhatIsAddedLater(t *testing.T) {
	var out strings.Builder
	w := New(nil).Writer(&out)
	Add("learned-" + "later")
	fmt.Fprintln(w, "saw learned-later")
	if out.String() != "saw [redacted]\n" {
		t.Errorf("got %q", &out)
	}
}

func TestEscapedValuesAreMasked(t *testing.T) {
	const secret = `Q<7>&"Z'/ é`
	marshalled, _ := json.Marshal(secret)
	var element strings.Builder
	_ = xml.EscapeText(&element, []byte(secret))
	for _, text := range []string{
		string(marshalled), element.String(), url.QueryEscape(secret), `Q<7>&\"Z'/ \u00e9`, `Q&lt;7&gt;&amp;"Z'/ é`, `Q<7>&"Z'\''/ é`,
	} {
		if got := knowing(secret).String(text); strings.ContainsAny(got, "QZ7") {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func encodedSecretNeverShows(t *rapid.T) {
	secret := rapid.StringMatching(`[!-~]{6,200}`).Filter(func(s string) bool { return !isPEMMarker(s) }).Draw(t, "secret")
	data := slices.Concat(rapid.SliceOf(rapid.Byte()).Draw(t, "before"), []byte(secret), rapid.SliceOf(rapid.Byte()).Draw(t, "after"))
	if got := knowing(secret).String("a " + base64.StdEncoding.EncodeToString(data) + " b"); got != "a [redacted] b" {
		t.Fatalf("got %q", got)
	}
}

func TestEncodedSecretNeverShows(t *testing.T) { rapid.Check(t, encodedSecretNeverShows) }

func TestLongAndWrappedValues(t *testing.T) {
	long := strings.Join(randomValues(200), "")
	if got := knowing(long).String("a " + long + " b"); got != "a [redacted] b" {
		t.Errorf("got %.100q", got)
	}
	encoded := base64.StdEncoding.EncodeToString([]byte(long[:150]))
	if got := knowing(long[:150]).String(encoded[:76] + "\n" + encoded[76:152] + "\n" + encoded[152:]); got != "[redacted]\n[redacted]\n[redacted]" {
		t.Errorf("got %q", got)
	}
}

func TestNoCutOfALongLineHidesASecret(t *testing.T) {
	const unit = "QQQQZZZZ7777,password=ZQ7,x=.............................................................,"
	for _, size := range []int{32 << 10, 100_003} {
		var out strings.Builder
		w := knowing("QQQQZZZZ7777").Writer(&out)
		for part := range slices.Chunk([]byte(strings.Repeat(unit, 40_000)), size) {
			_, _ = w.Write(part)
		}
		w.Close()
		if out.String() != strings.Repeat(knowing("QQQQZZZZ7777").String(unit), 40_000) {
			t.Errorf("in parts of %d bytes, the line is masked otherwise", size)
		}
	}
}

func TestEntries(t *testing.T) {
	body := strings.Repeat("MIIB", 16)
	pem := func(kind string) string {
		return "-----BEGIN " + kind + "-----\n" + body + "\n-----END " + kind + "-----\n"
	}
	account, _ := json.MarshalIndent(map[string]string{"type": "service_account", "project_id": "project-123456", "private_key": pem("PRIVATE KEY")}, "", " ")
	for _, c := range []struct{ name, value, masked, kept string }{
		{"db", "correct-horse-battery", "correct-horse-battery", ""},
		{"db", "Tr0ub4dor\n", "Tr0ub4dor", ""},
		{"password", "hunter", "hunter", ""},
		{"token", "true", "", "true"},
		{"where", "kube-system", "", "kube-system"},
		{"clusterName", "e2e-1234.k8s.local", "", "e2e-1234.k8s.local"},
		{"cloud-config", `{"resourceGroup": "e2e-1234.k8s.local"}`, "", "e2e-1234.k8s.local"},
		{"password", "scalability\n", "", "scenarios/scalability"},
		{"server", "https://me:pa55word@db.example", "pa55word", "db.example"},
		{"ca.crt", pem("CERTIFICATE"), "", body},
		{"tls.key", pem("EC PRIVATE KEY"), body, ""},
		{"key.json", string(account), body, "service_account project-123456"},
		{"cloud.conf", "[Global]\nregion = ap-southeast-1\npolicy: IfNotPresent\nsalt = a1b2c3d4e5f6g7\n", "a1b2c3d4e5f6g7", "[Global] ap-southeast-1 IfNotPresent"},
		{".dockerconfigjson", `{"auths":{"r.example":{"username":"robot-account","password":"hunter"}}}`, "hunter", "robot-account r.example"},
		{"seed", "\xff\n\x00\x01\x02\n\x03\x04\x05", "/woAAQIKAwQF", ""},
	} {
		r := knowing()
		r.known.addEntry(c.name, c.value)
		if c.masked != "" && r.String(c.masked) != Mask || r.String(c.kept) != c.kept {
			t.Errorf("with %s, %q becomes %q and %q becomes %q", c.name, c.masked, r.String(c.masked), c.kept, r.String(c.kept))
		}
	}
}

func TestTheFilesThatVariablesNameAreLearned(t *testing.T) {
	values := randomValues(3)
	var env []string
	for name, text := range map[string]string{
		"AWS_SHARED_CREDENTIALS_FILE": "[other]\naws_secret_access_key = " + values[0], "VAULT_TOKEN_FILE": values[1], "AWS_SSH_PUBLIC_KEY_FILE": values[2],
	} {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		env = append(env, name+"="+path)
	}
	AddEnv(env)
	if got := New(nil).String(strings.Join(values, " ")); got != "[redacted] [redacted] "+values[2] {
		t.Errorf("got %q", got)
	}
}

func TestAWebhooksURLIsASecret(t *testing.T) {
	if !IsSecret("SLACK_WEBHOOK_URL") || IsSecret("TOKEN_URL") {
		t.Error("IsSecret confuses a webhook with a URL that points to a secret")
	}
}

func TestTheEscapesOfPythonAndBash(t *testing.T) {
	r := knowing(`It's a/b&"x!`, "caf\u00e9-1234")
	for _, form := range []string{`It%27s%20a/b%26%22x%21`, `It%27s%20a%2Fb%26%22x%21`, `It&#x27;s a/b&amp;&quot;x!`, `It\'s\ a/b\&\"x\!`, `caf\\u00e9-1234`} {
		if got := r.String(form); got != Mask {
			t.Errorf("%s becomes %s", form, got)
		}
	}
}
