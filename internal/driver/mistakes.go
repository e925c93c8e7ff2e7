package driver

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
	"github.com/kubetest2kops/kubetest2-kops/internal/testflags"
)

// knownTesters are ours and those that kubetest2 ships.
var knownTesters = []string{ownTester, "exec", "ginkgo", "clusterloader2", "node"}

func missingTester(name string) error {
	missing := "there is no program kubetest2-tester-" + name + " on PATH"
	if near := flagx.Nearest(name, knownTesters); near != "" && near != name {
		return fmt.Errorf("%s; did you mean --test=%s?", missing, near)
	}
	return errors.New(missing + "; install it")
}

// checkCommands rejects command lines that would run no test, or would fail only after the cluster is up.
func (j *job) checkCommands() error {
	var problems flagx.Problems
	hasArgs := slices.ContainsFunc(j.testerArgs, func(arg string) bool { return strings.TrimSpace(arg) != "" })
	if j.Test == "exec" && !hasArgs {
		problems.Addf("--test=exec has no command: put one after --, as in --test=exec -- ./my-test.sh")
	}
	if j.Test == "exec" && hasArgs {
		problems.Check("--test=exec", j.checkExecProgram(j.testerArgs[0]))
	}
	// A script may pass the same arguments to every invocation, so Down on its own only warns.
	if loneDown := j.Down && !j.Up && !j.Build; j.Test == "" && hasArgs && !loneDown {
		problems.Addf("the arguments after -- are for a tester, and there is none: add --test=kops or --test=exec before --")
	}
	for _, words := range j.preTest {
		problems.Check("--pre-test-cmd", j.checkProgram(words[0]))
	}
	for _, words := range j.postTest {
		problems.Check("--post-test-cmd", j.checkProgram(words[0]))
	}
	// Only the first command's file must exist already: an earlier command may create that of a later one.
	first := j.preTest.first()
	if len(first) == 0 && j.Test == "exec" {
		first = j.testerArgs
	}
	if len(problems) == 0 && j.Up && !j.Build && !j.DryRun && len(first) > 0 && strings.Contains(first[0], "/") && !strings.Contains(first[0], "$") {
		if !j.isProgram(first[0]) && !strings.HasPrefix(j.env.Path(first[0]), j.RunDir()) {
			problems.Addf("%s, the first command after Up, cannot be run: correct its path, or make it executable", first[0])
		}
	}
	return problems.Err()
}

// checkProgram checks that the first word of a command can be a program's name.
func (j *job) checkProgram(word string) error {
	if strings.HasPrefix(word, "-") || strings.TrimSpace(word) == "" {
		return fmt.Errorf("%q is no program: each use of the flag is one command, with commas between its words", word)
	}
	if words := strings.Fields(word); len(words) > 1 && !j.isProgram(word) {
		return fmt.Errorf("%q is no program: separate a command's words with commas, as in %s", word, strings.Join(words, ","))
	}
	return nil
}

// checkExecProgram is checkProgram for the exec tester, whose words are separate arguments.
func (j *job) checkExecProgram(word string) error {
	switch {
	case j.isProgram(word):
	case len(strings.Fields(word)) > 1:
		return fmt.Errorf("%q is no program: leave out the quotes, or put sh -c before them", word)
	case !strings.Contains(word, "/") && j.isProgram("./"+word):
		return fmt.Errorf("%s is not on PATH: write ./%[1]s", word)
	}
	return nil
}

func (j *job) isProgram(word string) bool {
	if !strings.Contains(word, "/") {
		return j.env.LookPath(word) != ""
	}
	info, err := os.Stat(word)
	return err == nil && !info.IsDir() && info.Mode()&0o111 != 0
}

// createFlags are those of `kops create cluster` that jobs give most often.
var createFlags = []string{"zones", "networking", "image", "channel", "dns", "topology", "set", "node-count", "node-size", "master-size", "ipv6"}

// placeDeployerFlag adds a hint to the error for an unknown flag before "--", saying where the flag belongs.
func placeDeployerFlag(err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	name := unknown.GetSpecifiedName()
	if _, testerFlags, flagsErr := testflags.New(); flagsErr == nil && testerFlags.Lookup(name) != nil {
		return fmt.Errorf("%w; it is the tester's, so it goes after --, as in --test=kops -- --%s=VALUE", unknown, name)
	}
	if slices.Contains(createFlags, name) {
		return fmt.Errorf("%w; it is kops' own, so it goes in --create-args", unknown)
	}
	return err
}

// placeTesterFlag adds a hint to the error for an unknown flag after "--", saying where the flag belongs.
func (j *job) placeTesterFlag(err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && j.flags.Lookup(unknown.GetSpecifiedName()) != nil {
		return fmt.Errorf("%w; it is the deployer's, so it goes before --", unknown)
	}
	return err
}
