package machines

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// The lines of the scripts that the dump sends to a machine's agent.
var (
	packLine  = regexp.MustCompile(`^\{ \((.*)\) 2>\S+ \|\| cat \S+; \} \| tail -c (\d+) \| gzip >(\S+)$`)
	sizeLine  = regexp.MustCompile(`^wc -c <(\S+)$`)
	pieceLine = regexp.MustCompile(`^tail -c \+([1-9]\d*) (\S+) \| head -c (\d+) \| base64$`)
)

// Agents are the machines' SSM agents. They answer the dump's scripts, and execute nothing.
type Agents struct {
	Fleet *Fleet

	mu sync.Mutex
	// files is keyed by instance and path.
	files map[[2]string][]byte
}

// Run returns a script's output, or false if no such instance runs.
func (a *Agents) Run(instance, script string) (string, bool) {
	a.Fleet.mu.Lock()
	machines := a.Fleet.machines
	a.Fleet.mu.Unlock()
	i := slices.IndexFunc(machines, func(m machine) bool { return m.ID == instance && m.isRunning() })
	if i < 0 {
		return "", false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.files == nil {
		a.files = map[[2]string][]byte{}
	}
	var output strings.Builder
	for line := range strings.SplitSeq(script, "\n") {
		output.WriteString(a.runLine(machines[i], line))
	}
	return output.String(), true
}

func (a *Agents) runLine(m machine, line string) string {
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // Too large a number gives the largest.
		return n
	}
	if words := packLine.FindStringSubmatch(line); words != nil {
		text := a.Fleet.answer(m, words[1])
		var packed bytes.Buffer
		zipper := gzip.NewWriter(&packed)
		fmt.Fprint(zipper, text[max(0, len(text)-number(words[2])):])
		zipper.Close()
		a.files[[2]string{m.ID, words[3]}] = packed.Bytes()
	}
	if words := sizeLine.FindStringSubmatch(line); words != nil {
		return fmt.Sprintln(len(a.files[[2]string{m.ID, words[1]}]))
	}
	if words := pieceLine.FindStringSubmatch(line); words != nil {
		data := a.files[[2]string{m.ID, words[2]}]
		data = data[min(len(data), number(words[1])-1):]
		var lines strings.Builder
		// base64(1) ends a line after 76 characters.
		for part := range slices.Chunk(data[:min(len(data), number(words[3]))], 57) {
			fmt.Fprintln(&lines, base64.StdEncoding.EncodeToString(part))
		}
		return lines.String()
	}
	if template, ok := strings.CutPrefix(line, "mktemp -d -t "); ok {
		return "/tmp/" + strings.ReplaceAll(template, "X", "a") + "\n"
	}
	return ""
}
