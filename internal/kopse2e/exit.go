package kopse2e

import (
	"fmt"

	"github.com/spf13/cobra"
)

// An exitError is the exit code of a program that has reported its failure itself.
type exitError int

func (e exitError) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// requireText is for a command that passes on another program's output.
func (f *format) requireText(cmd *cobra.Command) error {
	if *f != "text" {
		return fmt.Errorf("--output: %s prints no data of its own, so leave the flag out", cmd.Name())
	}
	return nil
}
