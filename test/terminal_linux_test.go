package test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
)

// openTerminal opens a pseudo-terminal. It returns the user's end, and the path of the end that programs open.
func (w *world) openTerminal() (user *os.File, path string) {
	w.Helper()
	user, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	w.check(err)
	w.Cleanup(func() { user.Close() })
	w.check(unix.IoctlSetPointerInt(int(user.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(user.Fd()), unix.TIOCGPTN)
	w.check(err)
	return user, fmt.Sprintf("/dev/pts/%d", number)
}

func TestStoppedTerminalHoldsUpNoSignal(t *testing.T) {
	long(t)
	scenario(t, noBoot(), func(w *world) {
		const ctrlS = "\x13"
		user, path := w.openTerminal()
		w.setenv("TERM=xterm")
		_, err := io.WriteString(user, ctrlS)
		w.check(err)
		job := w.startRedirected(">"+path+" 2>&1", "--up", "--down", "--test=exec", "--", w.write("test.sh", endlessTester))
		job.awaitFile("testing").signal(syscall.SIGINT).expectEndedBy(syscall.SIGINT)
		w.expectClean()
		w.expectCases("Up !Test Down")
	})
}

func TestUpAsksBeforeItReplacesALiveCluster(t *testing.T) {
	scenario(t, noBoot(), func(w *world) {
		// setsid makes this the job's controlling terminal, with the job in the foreground.
		up := func(typed string, more ...string) *process {
			user, path := w.openTerminal()
			must(io.WriteString(user, typed))(w)
			job := w.start("sh", "-c", "exec setsid -wc "+shell.Join(unbooted(append(more, "--up")...))+" <"+path+" 2>"+path)
			keepOpen := must(os.OpenFile(path, os.O_RDWR|syscall.O_NOCTTY, 0))(w)
			w.Cleanup(func() { keepOpen.Close() })
			go func() { _, _ = io.Copy(job, user) }()
			job.wait()
			w.check(poll.For(w.ctx, time.Minute, 10*time.Millisecond, func(context.Context) error {
				if !strings.Contains(job.output(), "Recap") {
					return errors.New("the screen lacks the end of the output")
				}
				return nil
			}))
			return job
		}
		const question = `exists: run \S+ of the job ` + jobName + ` made it \d\w+ ago.\s+Delete it and create a new one\? \[y/N\]`
		up("").passes().neverSays(question)
		before := w.inventory()
		up("\n").fails().says(question)
		w.expectMetadata("failure-rule", "name-taken")
		w.expectIntact(before)
		up("Y\n").passes().says(question, `replacing the cluster`)
		up("", "--replace").passes().says(`replacing the cluster`).neverSays(question)
		w.expectCount("vpc", 1)
	})
}
