package migrate

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
)

// messageStarts are followed by the text of a webhook or a policy.
var messageStarts = []string{
	``,
	`admission webhook "hook.example" denied the request: `,
	`admission webhook "hook.example" denied the request: Post "https://`,
	`secrets "o0" is forbidden: ValidatingAdmissionPolicy 'frozen' with binding 'all' denied request: `,
	`Internal error occurred: failed calling webhook "hook.example": failed to call webhook: an error on the server ("`,
	`Internal error occurred: failed calling admission webhook "hook.example": received invalid webhook response: `,
	`conversion webhook for a.example/v1, Kind=Widget failed: `,
}

// reportOf returns all that is said of a write which gets an error, and how many causes and warnings that is.
func reportOf(plural string, code int32, message string) (text string, entries int) {
	r := resource{GroupVersionResource: corev1.SchemeGroupVersion.WithResource(plural), extension: plural == "widgets"}
	var t tally
	t.addObject(r, "ns/o0", classify(request{action: writing, resource: r, object: metadata{Name: "o0"}}, statusError(code, message)))
	result, err := t.report()
	if text = strings.Join(result.Warnings, ""); err != nil {
		text += err.Error()
	}
	for _, cause := range failure.In(err) {
		text += cause.Key + cause.Subject + cause.Detail
	}
	return text, len(result.Warnings) + len(failure.In(err))
}

func TestASecretReachesNoMessage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		message := rapid.SampledFrom(messageStarts).Draw(t, "start") + rapid.String().Draw(t, "before") + content + rapid.String().Draw(t, "after")
		if text, _ := reportOf("secrets", rapid.Int32Range(400, 504).Draw(t, "code"), message); strings.Contains(text, content) {
			t.Fatal(text)
		}
	})
}

func FuzzClassify(f *testing.F) {
	for _, start := range messageStarts {
		f.Add(int32(500), start+"no\n\x1b[0m\xff"+strings.Repeat("é", 2000))
	}
	f.Fuzz(func(t *testing.T, code int32, message string) {
		text, entries := reportOf("widgets", code, message)
		if entries != 1 || len(text) > 4*maxText || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
			t.Errorf("got %d entries: %q", entries, text)
		}
	})
}
