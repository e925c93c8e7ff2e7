package proc

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"
)

func TestErrorCanBePastedAndHasNoSecret(t *testing.T) {
	err := Command{
		Path: "sh", Args: []string{"-c", `seq 100 >&2; echo "$WHO's $MY_TOKEN" >&2; exit 3`}, Env: []string{"WHO=a b", "MY_TOKEN=s3cr3t-value"},
	}.Run(t.Context())
	failed, ok := errors.AsType[*Error](err)
	if !ok || ExitCode(err) != 3 || !strings.HasSuffix(failed.Tail, "100\na b's [redacted]") || strings.Count(failed.Tail, "\n") != tailLines-1 {
		t.Fatalf("got %v", err)
	}
	if strings.Contains(err.Error(), "s3cr3t") {
		t.Errorf("the secret is in %v", err)
	}
	pasted := Command{Path: "sh", Args: []string{"-c", failed.Command}}.Run(t.Context())
	if ExitCode(pasted) != 3 || !strings.HasSuffix(pasted.Error(), "a b's ") {
		t.Errorf("pasted, it gives %v", pasted)
	}
}

func TestStoppingEndsChildrenThatIgnoreSIGTERM(t *testing.T) {
	// The child holds the pipe open for as long as it lives.
	alive, holder, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancelCause(t.Context())
	cause := errors.New("the reason")
	result := make(chan error)
	go func() {
		result <- Command{Path: "sh", Args: []string{"-c", `trap '' TERM; exec 3>&0; sleep 600 & echo started >&3; wait`}, Stdin: holder, StopWait: time.Millisecond}.Run(ctx)
	}()
	lines := bufio.NewReader(alive)
	if _, err := lines.ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	stop(cause)
	if err := <-result; !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
	holder.Close()
	if _, err := lines.ReadByte(); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}

func TestAUsageTextDoesNotHideTheError(t *testing.T) {
	err := Command{Path: "sh", Args: []string{"-c", `exec >&2; echo Error: unknown "flag"; seq 9000; exit 1`}}.Run(t.Context())
	if err == nil || !strings.Contains(err.Error(), "Error: unknown flag\n  …\n  8998") {
		t.Errorf("got %v", err)
	}
}

// heldWriter blocks writes until release is closed.
type heldWriter struct {
	out     strings.Builder
	release chan struct{}
}

func (w *heldWriter) Write(p []byte) (int, error) {
	<-w.release
	return w.out.Write(p)
}

func TestSlowWriterGetsTheEndOfTheOutput(t *testing.T) {
	// The output fits in a pipe's buffer, so the program exits long before the writer accepts any of it.
	stdout := &heldWriter{release: make(chan struct{})}
	time.AfterFunc(500*time.Millisecond, func() { close(stdout.release) })
	err := Command{Path: "seq", Args: []string{"12000"}, Stdout: stdout, StopWait: time.Millisecond}.Run(t.Context())
	if lines := strings.Count(stdout.out.String(), "\n"); err != nil || lines != 12000 {
		t.Errorf("got %d lines, and %v", lines, err)
	}
}

func TestChildThatHoldsTheOutputIsNotAwaited(t *testing.T) {
	// The child lives until the test closes its input.
	input, holder, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer holder.Close()
	out, err := Command{Path: "sh", Args: []string{"-c", `exec 3<&0; cat <&3 & echo started`}, Stdin: input, StopWait: time.Millisecond}.Output(t.Context())
	if err != nil || string(out) != "started\n" {
		t.Errorf("got %q, %v", out, err)
	}
}
