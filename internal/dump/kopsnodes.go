package dump

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	nodeMissed = regexp.MustCompile(`could not dump node ([^\s:]+(?::\S+)*): (.*)`)
	// noLogin is a whole file that kops has fetched through a bastion which could not log in to the machine.
	noLogin = regexp.MustCompile(`^(?:Warning: .*\n)?(ssh: connect to host .*|\S+: Permission denied \(.*)\n?$`)
)

// missedByKops returns the machines of which kops' node dump in dir has no logs. log is kops' standard error.
// It deletes the directories that hold only the errors of a bastion's ssh, which kops counts as logs.
func missedByKops(dir, log string) ([]Failure, error) {
	var missed []Failure
	for _, m := range nodeMissed.FindAllStringSubmatch(log, -1) {
		missed = append(missed, Failure{Machine: m[1], Reason: m[2]})
	}
	entries, _ := os.ReadDir(dir) // The copy reports what cannot be read.
	var errs []error
	for _, entry := range entries {
		machine := filepath.Join(dir, entry.Name())
		// Every machine has both files. If either was fetched, the directory stays.
		m := noLogin.FindSubmatch(startOf(filepath.Join(machine, "journal.log")))
		if m != nil && noLogin.Match(startOf(filepath.Join(machine, "etchosts"))) {
			missed = append(missed, Failure{Machine: entry.Name(), Reason: strings.TrimSpace(string(m[1]))})
			errs = append(errs, os.RemoveAll(machine))
		}
	}
	return missed, errors.Join(errs...)
}

// startOf returns nothing for a file that cannot be read.
func startOf(path string) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 4096))
	return start
}

// missedError sums up the machines whose logs are incomplete, or returns nil.
func missedError(failures []Failure) error {
	switch len(failures) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("%s: %s", failures[0].Machine, failures[0].Reason)
	}
	return fmt.Errorf("logs of %d machines are missing; the first: %s: %s", len(failures), failures[0].Machine, failures[0].Reason)
}
