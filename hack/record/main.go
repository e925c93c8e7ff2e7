// Command record runs a command in a pseudo-terminal. It writes an asciicast to NAME.cast, and a
// screenshot of the progress display, taken while a readiness gate waits, to NAME.svg.
//
//	record NAME COMMAND [ARG...]
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/proc"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
)

const columns, rows = 120, 36

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage: record NAME COMMAND [ARG...]")
		os.Exit(2)
	}
	if err := record(os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// A recorder captures the terminal's output.
type recorder struct {
	start  time.Time
	cast   bytes.Buffer
	screen []string
	// picture is the last screen on which a gate was waiting.
	picture []string
	// private replaces this machine's paths with generic ones.
	private *strings.Replacer
}

var (
	// eraseUp matches the only cursor movement that the progress display makes.
	eraseUp     = regexp.MustCompile(`^\r\x1b\[(\d+)A\x1b\[J`)
	sandboxHome = regexp.MustCompile(`/[\w/.-]*kops-sandbox-\d+/home`)
	colour      = regexp.MustCompile(`\x1b\[([\d;]*)m`)
)

// Write records the output in whole lines.
func (r *recorder) Write(p []byte) (int, error) {
	text := sandboxHome.ReplaceAllString(r.private.Replace(string(p)), "~")
	fmt.Fprintf(&r.cast, "[%.2f, \"o\", %s]\n", time.Since(r.start).Seconds(), quoted(text))
	for line := range strings.Lines(text) {
		if m := eraseUp.FindStringSubmatch(line); m != nil {
			up, _ := strconv.Atoi(m[1])
			block := r.screen[max(0, len(r.screen)-up):]
			if strings.Contains(strings.Join(block, ""), "waiting for") {
				r.picture = append([]string{}, block...)
			}
			r.screen, line = r.screen[:len(r.screen)-len(block)], line[len(m[0]):]
		}
		r.screen = append(r.screen, strings.TrimRight(line, "\r\n"))
	}
	return len(p), nil
}

func quoted(text string) []byte {
	data, _ := json.Marshal(text) // A string always encodes.
	return data
}

func record(name string, command []string) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	r := &recorder{start: time.Now(), private: strings.NewReplacer(dir, ".")}
	fmt.Fprintf(&r.cast, `{"version": 2, "width": %d, "height": %d}`+"\n", columns, rows)
	// script(1) provides the terminal.
	line := fmt.Sprintf("stty cols %d rows %d; %s </dev/null", columns, rows, shell.Join(command))
	err = proc.Command{Path: "script", Args: []string{"-qefc", line, os.DevNull}, Env: []string{"TERM=xterm", "NO_COLOR="}, Stdout: r}.Run(context.Background())
	if err != nil {
		return err
	}
	if len(r.picture) == 0 {
		return errors.New("no gate was seen waiting, so there is nothing to draw")
	}
	if err := os.WriteFile(name+".cast", r.cast.Bytes(), 0o644); err != nil {
		return err
	}
	return os.WriteFile(name+".svg", draw(r.picture), 0o644)
}

func draw(lines []string) []byte {
	const lineHeight, charWidth, margin = 17, 7.9, 14
	colours := map[string]string{"31": "#f0666c", "32": "#3fb96f", "33": "#e0a63a", "36": "#5cc8e0"}
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %.0f %d" font-family="ui-monospace, Menlo, Consolas, monospace" font-size="13" fill="#d8dee6">`+"\n",
		columns*charWidth+2*margin, len(lines)*lineHeight+2*margin)
	svg.WriteString(`<rect width="100%" height="100%" rx="6" fill="#14181e"/>` + "\n")
	for i, line := range lines {
		text := colour.ReplaceAllStringFunc(html.EscapeString(line), func(code string) string {
			if fill := colours[colour.FindStringSubmatch(code)[1]]; fill != "" {
				return `</tspan><tspan fill="` + fill + `">`
			}
			return `</tspan><tspan>`
		})
		fmt.Fprintf(&svg, `<text x="%d" y="%d" xml:space="preserve"><tspan>%s</tspan></text>`+"\n", margin, margin+12+i*lineHeight, text)
	}
	return append(svg.Bytes(), "</svg>\n"...)
}
