package driver

import (
	"encoding/csv"
	"fmt"
	"strings"

	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
)

// A commandList is a repeatable flag. Each value is one command, with its words separated by commas as in kubetest2.
type commandList [][]string

func (l *commandList) Set(value string) error {
	if strings.TrimSpace(value) == "" {
		return nil
	}
	words, err := csv.NewReader(strings.NewReader(value)).Read()
	if err != nil {
		return fmt.Errorf(`separate the words with commas, and put a word that holds a comma or a quote in "quotes", doubling those inside: %w`, err)
	}
	*l = append(*l, words)
	return nil
}

func (l commandList) String() string { return strings.Join(l.lines(), "; ") }

func (l commandList) lines() (lines []string) {
	for _, words := range l {
		lines = append(lines, shell.Join(words))
	}
	return lines
}

// steps lists the commands for --dry-run.
func (l commandList) steps(*run.State) []step.Step { return []step.Step{{Commands: l.lines}} }

func (*commandList) Type() string { return "strings" }

// first returns the first command, for kubetest2's interface, which supports only one.
func (l *commandList) first() []string {
	if len(*l) == 0 {
		return nil
	}
	return (*l)[0]
}
