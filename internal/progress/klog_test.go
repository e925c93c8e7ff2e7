package progress

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/klog/v2"
)

// logWith returns what a console shows under klog's flags.
func logWith(t *testing.T, args ...string) string {
	t.Helper()
	state, once := klog.CaptureState(), takeKlog
	defer func() {
		state.Restore()
		takeKlog = once
	}()
	takeKlog = redirectKlog
	klog.SetOutput(nil)
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(flags)
	err := flags.Parse(append([]string{"--logtostderr"}, args...))
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	console := Open(t.Context(), &out, &out, []string{"MY_TOKEN=s3cr3t-value"})
	klog.Info("a note on ", "s3cr3t-value")
	klog.Warningf("a warning on %s", "s3cr3t-value")
	console.Close()
	return out.String()
}

func TestTheThresholdHidesLowerLines(t *testing.T) {
	got := logWith(t, "--stderrthreshold=WARNING", "--legacy_stderr_threshold_behavior=false", "--log_file=unused")
	if strings.Contains(got, "a note") || !strings.Contains(got, "a warning") || !strings.Contains(got, "--log_file has no effect") {
		t.Errorf("got %q", got)
	}
}

func TestALogFileIsMasked(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	logWith(t, "--logtostderr=false", "--log_file="+path)
	data, err := os.ReadFile(path)
	if err != nil || strings.Count(string(data), " on [redacted]") != 2 {
		t.Errorf("got %q, %v", data, err)
	}
}
