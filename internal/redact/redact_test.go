package redact

import (
	"encoding/base64"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// knowing returns a Redactor with a set of its own.
func knowing(values ...string) *Redactor {
	r := &Redactor{known: &valueSet{}}
	for _, value := range values {
		r.known.add(value)
	}
	return r
}

func TestString(t *testing.T) {
	r := knowing("from-a-secret")
	r.known.addVariables([]string{"DB_PASSWORD=hunter22", "KUBE_SSH_KEY_PATH=/etc/key/path", "AWS_WEB_IDENTITY_TOKEN_FILE=/var/token", "USE_TOKEN=true"})
	for text, want := range map[string]string{
		"login hunter22 and aHVudGVyMjI= from-a-secret":                                    "login [redacted] and [redacted] [redacted]",
		"/etc/key/path /var/token true":                                                    "",
		"secretName: coredns-token\ntoken: /var/run/token\n":                               "",
		"id AKIA" + "ABCDEFGHIJKLMNOP.":                                                    "id [redacted].",
		"Authorization: Bearer abcdefghijklmnopqrst":                                       "Authorization: Bearer [redacted]",
		"https://me:pw@host/x?X-Amz-Signature=abc&b=1":                                     "https://me:[redacted]@host/x?X-Amz-Signature=[redacted]&b=1",
		`{"client-key-data": "LS0tLS1CRUdJTg=="}`:                                          `{"client-key-data": "[redacted]"}`,
		"- name: API_TOKEN\n  value: abc\n- name: A\n  value: b\n":                         "- name: API_TOKEN\n  value: [redacted]\n- name: A\n  value: b\n",
		`k "-----BEGIN EC PRIVATE KEY-----\nabc\n-----END EC PRIVATE KEY-----" z`:          `k "[redacted]" z`,
		"a\r\n-----BEGIN PRIVATE KEY-----\r\nabcd\r\n-----END PRIVATE KEY-----\r\nz":       "a\r\n[redacted]\nz",
		"-----BEGIN PRIVATE KEY-----\nlog: AAAABBBBCCCCDDDDEEEE\nthe key was cut short.\n": "[redacted]\nthe key was cut short.\n",
	} {
		if want == "" {
			want = text
		}
		if got := r.String(text); got != want {
			t.Errorf("String(%q) = %q, want %q", text, got, want)
		}
	}
}

func secretNeverShows(t *rapid.T) {
	secret := rapid.StringMatching(`[A-Z0-9+/]{8,30}`).Draw(t, "secret")
	text := rapid.String().Draw(t, "before") + secret + rapid.String().Draw(t, "after")
	r := knowing(secret)
	var out strings.Builder
	w := r.Writer(&out)
	for rest := text; rest != ""; {
		n := rapid.IntRange(1, len(rest)).Draw(t, "write")
		_, _ = w.Write([]byte(rest[:n]))
		rest = rest[n:]
	}
	w.Close()
	if strings.Contains(out.String(), secret) || out.String() != r.String(text) {
		t.Fatalf("got %q", out.String())
	}
}

func TestSecretNeverShowsHoweverWritten(t *testing.T) { rapid.Check(t, secretNeverShows) }

func FuzzWriter(f *testing.F) { f.Fuzz(rapid.MakeFuzz(secretNeverShows)) }

func TestEncodedSecrets(t *testing.T) {
	encoded := func(kind string) string {
		return base64.StdEncoding.EncodeToString([]byte("-----BEGIN " + kind + "-----\n" + strings.Repeat("x", 100)))
	}
	r := knowing(`hun"ter\22`)
	for text, secret := range map[string]string{
		`{"v":"hun\"ter\\22"}`: "ter", "+ curl -s -u admin:hunter2 host": "hunter2", "curl --user 'admin:hunter 2' host": "hunter",
		"id_rsa: " + encoded("OPENSSH PRIVATE KEY"): encoded("OPENSSH PRIVATE KEY")[60:80],
	} {
		if got := r.String(text); strings.Contains(got, secret) || !strings.Contains(got, Mask) {
			t.Errorf("got %q", got)
		}
	}
	for _, text := range []string{"ca.crt: " + encoded("CERTIFICATE"), "curl -u admin host", "docker run -u 1000:1000 image"} {
		if got := r.String(text); got != text {
			t.Errorf("got %q", got)
		}
	}
}
