package progress

import (
	"flag"
	"fmt"
	"io"
	"strconv"
	"sync"

	"k8s.io/klog/v2"
)

// severities are klog's, each at the index of its number.
var severities = []string{"INFO", "WARNING", "ERROR", "FATAL"}

// klogWishes are what the user's flags ask of klog.
type klogWishes struct {
	toFiles bool
	// threshold is the lowest severity that standard error shows.
	threshold int
	// unused are the flags that name files, although klog writes to none.
	unused []string
}

// takeKlog runs once, since a second call would mistake its own settings for the user's.
var takeKlog = sync.OnceValue(redirectKlog)

// redirectKlog stops klog from writing to standard error itself, unless the user has sent klog to files.
func redirectKlog() klogWishes {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(flags)
	get := func(name string) string { return flags.Lookup(name).Value.String() }
	if get("logtostderr") != "true" {
		return klogWishes{toFiles: true}
	}
	var wishes klogWishes
	if get("legacy_stderr_threshold_behavior") == "false" {
		wishes.threshold, _ = strconv.Atoi(get("stderrthreshold")) // klog prints it as a number.
	}
	for _, name := range []string{"log_dir", "log_file"} {
		if get(name) != "" {
			wishes.unused = append(wishes.unused, name)
		}
	}
	own := map[string]string{"logtostderr": "false", "alsologtostderr": "false", "one_output": "true", "stderrthreshold": "FATAL", "log_file": ""}
	for name, value := range own {
		_ = flags.Set(name, value) // These are klog's own flags.
	}
	return wishes
}

// routeKlog sends klog's lines to logs, or else only masks them.
func routeKlog(wishes klogWishes, logs masked) {
	if wishes.toFiles {
		klog.SetLogFilter(maskingFilter{logs.redactor.String})
		return
	}
	klog.SetOutput(logs)
	for number, name := range severities {
		if number < wishes.threshold {
			klog.SetOutputBySeverity(name, io.Discard)
		}
	}
	for _, name := range wishes.unused {
		klog.Warningf("--%s has no effect: add --logtostderr=false", name)
	}
}

// A maskingFilter masks the lines that klog writes itself.
type maskingFilter struct{ mask func(string) string }

func (f maskingFilter) Filter(args []any) []any {
	return []any{f.mask(fmt.Sprint(args...))}
}

func (f maskingFilter) FilterF(format string, args []any) (string, []any) {
	return "%s", []any{f.mask(fmt.Sprintf(format, args...))}
}

func (f maskingFilter) FilterS(message string, keysAndValues []any) (string, []any) {
	safe := make([]any, len(keysAndValues))
	for i, value := range keysAndValues {
		safe[i] = f.mask(fmt.Sprint(value))
	}
	return f.mask(message), safe
}
