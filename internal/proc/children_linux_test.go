package proc

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"
)

// family starts children that ignore SIGTERM: one without its environment, and one outside its session. All keep the input.
const family = `trap '' TERM; exec 3>&0; env -i sleep 600 & setsid sleep 600 & echo started >&3; `

// expectAllEnd calls start with a file for the family's input, and then end. It waits until no process has the file.
func expectAllEnd(t *testing.T, start func(held *os.File), end func()) {
	t.Helper()
	alive, held, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	start(held)
	lines := bufio.NewReader(alive)
	if _, err := lines.ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	held.Close()
	end()
	_ = alive.SetReadDeadline(time.Now().Add(time.Minute))
	if _, err := io.Copy(io.Discard, lines); err != nil {
		t.Errorf("a child is still running: %v", err)
	}
}

func TestChildrenEnd(t *testing.T) {
	t.Parallel()
	var children Children
	expectAllEnd(t, func(held *os.File) {
		err := Command{Path: "sh", Args: []string{"-c", family}, Stdin: held, Children: &children, StopWait: time.Millisecond}.Run(t.Context())
		if err != nil {
			t.Fatal(err)
		}
	}, children.End)
}

func TestChildrenEndWhenThisProcessIsKilled(t *testing.T) {
	if os.Getenv("IS_VICTIM") != "" {
		t.Fatal(Command{Path: "sh", Args: []string{"-c", family + "wait"}, Stdin: os.Stdin}.RunContained(t.Context()))
	}
	t.Parallel()
	victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), "IS_VICTIM=1")
	expectAllEnd(t, func(held *os.File) {
		victim.Stdin = held
		if err := victim.Start(); err != nil {
			t.Fatal(err)
		}
	}, func() {
		_ = victim.Process.Kill()
		_ = victim.Wait()
	})
}
