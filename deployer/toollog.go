package deployer

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// A toolLog is an artifact that takes the whole output of a program. Nothing
// depends on it, so a failure to write it is passed over.
type toolLog struct {
	file *os.File
}

func (r *run) openLog(name, command string) toolLog {
	_ = os.MkdirAll(r.artifacts, 0o755)
	file, _ := os.OpenFile(filepath.Join(r.artifacts, name), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	fmt.Fprintf(file, "\n%s $ %s\n", time.Now().UTC().Format(time.RFC3339), command)
	return toolLog{file}
}

func (l toolLog) Close() { _ = l.file.Close() }

// also returns a writer to the log that shows each batch of whole lines to see, if that is not nil.
func (l toolLog) also(see func(lines []byte)) io.Writer { return teeWriter{l.file, see} }

type teeWriter struct {
	file *os.File
	see  func([]byte)
}

func (w teeWriter) Write(p []byte) (int, error) {
	_, _ = w.file.Write(p)
	if w.see != nil {
		w.see(p)
	}
	return len(p), nil
}

var (
	// failingTask is kops' line for a cloud resource that it cannot make yet, and will retry for ten minutes.
	failingTask = regexp.MustCompile(`error running task ("[^"]+") \([^)]*\): (.*)`)
	requestID   = regexp.MustCompile(`RequestID: [^,]*, `)
)

// relayWarnings logs each failing task of kops once, so that a stuck update is not silent.
func relayWarnings() func([]byte) {
	told := map[string]bool{}
	return func(lines []byte) {
		for line := range strings.Lines(string(lines)) {
			if m := failingTask.FindStringSubmatch(line); m != nil && !told[m[1]] {
				told[m[1]] = true
				klog.Infof("kops will retry %s: %s", m[1], step.Calm(requestID.ReplaceAllString(m[2], "")))
			}
		}
	}
}

// runKops runs kops with all of its output in kops.log. With show, its standard output is in the job's log too.
func (r *run) runKops(ctx context.Context, args []string, show bool) error {
	client := r.kops()
	line := proc.Command{Path: "kops", Args: args}.String()
	klog.V(2).Info("$ ", line)
	log := r.openLog("kops.log", line)
	defer log.Close()
	stdout := log.also(nil)
	if show {
		console, _ := step.Output(ctx)
		stdout = log.also(func(lines []byte) { _, _ = console.Write(lines) })
	}
	if err := client.Run(ctx, args, stdout, log.also(relayWarnings())); err != nil {
		return fmt.Errorf("kops %s: %w", args[0], err)
	}
	return nil
}
