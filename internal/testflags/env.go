package testflags

import (
	"errors"
	"regexp"
)

// MaxUnreadyVariable gives the tester the deployer's --max-unready-nodes.
const MaxUnreadyVariable = "KOPS_E2E_MAX_UNREADY_NODES"

var assignment = regexp.MustCompile(`^[A-Za-z_]\w*(=|$)`)

// CheckEnv returns an error unless each entry is NAME=VALUE or NAME. It does not repeat the entry, which may be a secret.
func CheckEnv(entries []string) error {
	for _, entry := range entries {
		if !assignment.MatchString(entry) {
			return errors.New("write each value as NAME=VALUE or NAME, with letters, digits and _ in the name")
		}
	}
	return nil
}
