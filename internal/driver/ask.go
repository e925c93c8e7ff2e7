package driver

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"

	"github.com/kubetest2kops/kubetest2-kops/internal/progress"
)

// canAsk reports whether a person would see a question and could answer it. A
// job in the background cannot read its terminal: the attempt would stop it.
func canAsk(stderr io.Writer) bool {
	foreground, err := unix.IoctlGetInt(int(os.Stdin.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground == unix.Getpgrp() && progress.IsTerminal(stderr)
}

// ask prints a question, and treats any answer but "y" or "yes" as no, including the end of the input.
func (e *execution) ask(ctx context.Context, question string) (bool, error) {
	defer e.console.Pause()()
	// The question quotes cloud tags, which must not move the cursor.
	question = strings.Map(func(r rune) rune {
		if r != '\n' && unicode.IsControl(r) {
			return ' '
		}
		return r
	}, question)
	fmt.Fprintf(e.console.Log, "\n%s [y/N] ", question)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes", nil
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
}
