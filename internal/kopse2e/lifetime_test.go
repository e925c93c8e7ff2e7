package kopse2e

import (
	"strings"
	"testing"
)

func TestTimesMayHaveDaysAndALifetimeHasALimit(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	for args, want := range map[string]string{
		"extend --by=2562047h":                        "--by: a cluster may have at most 365d",
		"extend --by=365d1s":                          "--by: a cluster may have at most 365d",
		"extend --by=-1.5d":                           "--by: -36h0m0s does not move",
		"extend --by=1w":                              "such as 90m, 4h or 1d12h",
		"extend --by=99999999999d":                    "such as 90m, 4h or 1d12h",
		"extend nonesuch.k8s.local --by=1d":           "nonesuch.k8s.local",
		"janitor --older-than=2d --cloud-provider=no": "is none of",
	} {
		var out strings.Builder
		code := Main(strings.Fields(args), nil, &out, &out)
		if code != 1 || !strings.Contains(out.String(), want) {
			t.Errorf("%s: exit code %d, and no %q in %q", args, code, want, out.String())
		}
	}
}
