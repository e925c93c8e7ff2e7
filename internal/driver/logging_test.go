package driver

import (
	"strings"
	"testing"

	"k8s.io/klog/v2"
)

func TestFlagsOfKlogAndOfTimes(t *testing.T) {
	const legacy = "legacy_stderr_threshold_behavior"
	for _, c := range []struct{ args, flag, want string }{
		{"--stderrthreshold=WARNING", legacy, "false"},
		{"--stderrthreshold=WARNING --stderrthreshold=", legacy, "true"},
		{"--v=3 --v= --logtostderr= --log_backtrace_at=", "v", "0"},
		{"--cluster-ttl=1d12h", "cluster-ttl", "36h0m0s"},
		{"--deadline=1d", "deadline", "24h0m0s"},
	} {
		t.Run(c.args, func(t *testing.T) {
			t.Cleanup(klog.CaptureState().Restore)
			flags, err := Flags()
			if err != nil {
				t.Fatal(err)
			}
			err = flags.Parse(strings.Fields(c.args))
			got := flags.Lookup(c.flag).Value.String()
			if err != nil || got != c.want {
				t.Errorf("--%s is %s, want %s: %v", c.flag, got, c.want, err)
			}
		})
	}
}
