package test

import (
	"io"
	"os"
	"syscall"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
)

// atTerminal runs a call of Alice, who types one line. It returns when the screen has all of the output.
func (w *world) atTerminal(typed string, line []string) *process {
	w.Helper()
	user, path := w.openTerminal()
	must(io.WriteString(user, typed+"\n"))(w)
	screen := must(os.OpenFile(path, os.O_RDWR|syscall.O_NOCTTY, 0))(w)
	defer screen.Close()
	// setsid makes this the call's controlling terminal, with the call in the foreground.
	command := "exec setsid -wc kubetest2-kops " + shell.Join(line[2:]) + " <" + path + " 2>" + path
	call := w.as(alice+" ARTIFACTS="+w.TempDir(), "sh", "-c", command)
	shown := make(chan struct{})
	go func() {
		defer close(shown)
		_, _ = io.Copy(call, user) // It ends with an error once the other end is closed.
	}()
	call.wait()
	w.check(screen.Close())
	<-shown
	return call
}

func TestTerminalAsksAboutAnothersCluster(t *testing.T) {
	scenario(t, noBoot(fault.KopsCrashesAtStart), func(w *world) {
		const question = `(?s)job-a.*\[y/N\]`
		cluster := w.oneMachine(w.tagsOfJobA())
		try := w.trials()

		try("Down, with the default answer", func(w *world) {
			w.atTerminal("", onShared("--down")).refusesToDelete(sharedName).says(question)
			w.expectSame(cluster)
		})
		try("Down, with yes", func(w *world) {
			w.atTerminal("y", onShared("--down")).exits(0).says(question)
			w.expectClean()
		})
		try("Up with replace, and no", func(w *world) {
			w.atTerminal("n", onShared("--up", "--replace")).failsBy("name-taken").says(question)
			w.expectSame(cluster)
		})
		try("Up, with yes", func(w *world) {
			w.atTerminal("y", onShared("--up")).exits(1).says(question)
			w.expectCount("instance", 0)
		})
	})
}
