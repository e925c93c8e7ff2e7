package report

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/kubetest2kops/kubetest2-kops/internal/logs"
	"github.com/kubetest2kops/kubetest2-kops/internal/redact"
	"github.com/kubetest2kops/kubetest2-kops/pkg/diagnose"
)

const (
	// linesAround is how many lines an excerpt shows before its evidence, and after.
	linesAround = 3
	// leadIn is how many earlier lines the redactor sees, so that it knows when an excerpt starts inside a private key.
	// An RSA key of 4096 bits has about 50.
	leadIn = 120
	// A line is masked up to maxRead bytes, and then cut at maxShown, so the cut leaves no part of a secret.
	maxRead, maxShown = 64 << 10, 600
	// maxExcerpts and maxScanned bound the size of one page, and the bytes that are read for it.
	maxExcerpts, maxScanned = 30, 2 << 30
)

// An excerptLine is a line of an artifact. Marked is set for the one that is the evidence.
type excerptLine struct {
	Number int
	Text   string
	Marked bool
}

// An excerpter reads the lines around the evidence of one page. It opens nothing outside the artifacts.
type excerpter struct {
	root     *os.Root
	redactor *redact.Redactor
	made     int
	scanned  int64
}

// has reports whether the artifacts hold the source's file.
func (e *excerpter) has(source diagnose.Source) bool {
	info, err := e.root.Stat(source.File)
	return err == nil && info.Mode().IsRegular()
}

// around returns the source's line with its neighbours. It returns nothing if it cannot read that line, or the page is full.
func (e *excerpter) around(source diagnose.Source) []excerptLine {
	if source.Line <= 0 || e.made >= maxExcerpts || path.Ext(source.File) == ".gz" || !e.has(source) {
		return nil
	}
	// Without O_NONBLOCK, a FIFO that has just replaced the file would block the call.
	file, err := e.root.OpenFile(source.File, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	limited := &io.LimitedReader{R: file, N: maxScanned - e.scanned}
	lines := e.read(bufio.NewReaderSize(limited, maxRead), source.Line)
	e.scanned = maxScanned - limited.N
	if len(lines) == 0 || lines[len(lines)-1].Number < source.Line {
		return nil
	}
	e.made++
	return lines
}

func (e *excerpter) read(r *bufio.Reader, marked int) (lines []excerptLine) {
	var masked bytes.Buffer
	masking := e.redactor.Writer(&masked)
	defer masking.Close()
	for number := 1; number-linesAround <= marked; number++ {
		start, err := r.ReadSlice('\n')
		if len(start) == 0 {
			break
		}
		masked.Reset()
		if number >= marked-linesAround-leadIn {
			plain := strings.TrimRight(logs.WithoutColour(string(start)), "\r\n")
			_, _ = io.WriteString(masking, plain+"\n") // A Buffer does not fail.
		}
		if number >= marked-linesAround {
			lines = append(lines, excerptLine{number, shown(masked.String()), number == marked})
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = r.ReadSlice('\n')
		}
	}
	return lines
}

// shown cuts a masked line for the page. The redactor passes on nothing for a line of a private key.
func shown(masked string) string {
	if masked == "" {
		return redact.Mask
	}
	line := strings.TrimSuffix(masked, "\n")
	if len(line) > maxShown {
		line = line[:maxShown] + "…"
	}
	return strings.ToValidUTF8(line, "")
}
