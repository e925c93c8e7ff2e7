package test

import (
	"errors"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	awscloud "github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
)

// scriptState is what a script's commands leave for later ones.
type scriptState struct {
	// last is the latest job or run.
	last *process
	// saved is the account at the latest "account save".
	saved []emulated.Resource
	// rules are the fault rules in force, by their text.
	rules map[string]*fault.Injection
}

// A command is one line of a script.
type command struct {
	*world
	*script
	ts      *testscript.TestScript
	negated bool
	args    []string
}

type scriptCommand = func(ts *testscript.TestScript, negated bool, args []string)

func (s *script) commands(w *world) map[string]scriptCommand {
	s.rules = map[string]*fault.Injection{}
	commands := map[string]scriptCommand{}
	for name, c := range map[string]struct {
		run       func(command)
		negatable bool
		leastArgs int
	}{
		"job":      {command.job, true, 1},
		"run":      {command.run, true, 1},
		"passed":   {command.passed, false, 1},
		"cause":    {command.cause, false, 2},
		"fault":    {command.fault, false, 1},
		"account":  {command.account, false, 1},
		"metadata": {command.metadata, false, 2},
		"artifact": {command.artifact, false, 1},
	} {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated && !c.negatable {
				ts.Fatalf("unsupported: ! %s", name)
			}
			if len(args) < c.leastArgs {
				ts.Fatalf("%s has too few arguments", name)
			}
			atLine := *w
			atLine.TB = scriptLine{w.TB, ts}
			c.run(command{&atLine, s, ts, negated, args})
		}
	}
	return commands
}

var assignment = regexp.MustCompile(`^[A-Z_]+=`)

// job runs the deployer with the flags for a small cluster.
func (c command) job() {
	var variables []string
	flags := c.args
	for len(flags) > 0 && assignment.MatchString(flags[0]) {
		variables = append(variables, flags[0])
		flags = flags[1:]
	}
	driver := []string{"kubetest2", "kops"}
	if len(flags) > 0 && flags[0] == "stock" {
		driver = []string{"stock"}
		flags = flags[1:]
	}
	c.execute(slices.Concat(variables, driver, c.smallJob()[2:], flags))
}

func (c command) smallJob() []string {
	switch {
	case c.cloud == "fake-kops":
		return otherCloud("digitalocean", c.ts.MkAbs("fake-kops"), "--env=KOPS_STATE_STORE=file:///state")
	case c.cloud == "gce" && c.skipsGates:
		return gceUnbooted()
	case c.cloud == "gce":
		return gceJob()
	case c.skipsGates:
		return unbooted()
	}
	return small()
}

// run runs any program.
func (c command) run() { c.execute(c.args) }

// execute puts both of a program's streams in stdout, in the order of a build log.
func (c command) execute(words []string) {
	const notExecutable, notFound = 126, 127
	err := c.ts.Exec("sh", append([]string{"-c", `exec env "$@" 2>&1`, "sh"}, words...)...)
	code := 0
	exit, exited := errors.AsType[*exec.ExitError](err)
	if exited {
		code = exit.ExitCode()
	} else {
		c.check(err)
	}
	if code == notExecutable || code == notFound {
		c.Fatal("the program did not start")
	}
	c.last = c.ended(c.ts.ReadFile("stdout"), code)
	if c.negated {
		c.last.fails()
	} else {
		c.last.passes()
	}
}

func (c command) lastCall() *process {
	if c.last == nil || c.last.output() != c.ts.ReadFile("stdout") {
		c.Fatal("this command must follow job or run")
	}
	return c.last
}

func (c command) expectArgs(count int) {
	if len(c.args) != count {
		c.Fatalf("there are %d arguments, want %d", len(c.args), count)
	}
}

// passed checks the last call with expectPassed.
func (c command) passed() {
	c.expectArgs(1)
	c.lastCall().expectPassed(c.args[0])
}

// cause checks the last call with expectCause, or with endsWithCause.
func (c command) cause() {
	if c.args[0] == "-text" {
		c.expectArgs(2)
		c.lastCall().endsWithCause(c.args[1])
		return
	}
	c.lastCall().expectCause(c.args[0], c.args[1], c.args[2:]...)
}

// fault switches faults on or off.
func (c command) fault() {
	if c.args[0] == "clear" {
		c.expectArgs(2)
		c.clearFault(c.args[1])
		return
	}
	for _, spec := range c.args {
		if strings.Contains(spec, ":") {
			c.rules[spec] = c.injectOne(spec)
		} else {
			c.check(c.Faults.Set(spec))
		}
	}
}

func (c command) clearFault(spec string) {
	switch {
	case c.rules[spec] != nil:
		c.rules[spec].Remove()
		delete(c.rules, spec)
	case c.Faults.Has(fault.Name(spec)):
		c.Faults.Clear(fault.Name(spec))
	default:
		c.Fatalf("the fault %s is not on", spec)
	}
}

// account checks or changes the cloud's resources.
func (c command) account() {
	switch c.args[0] {
	case "clean":
		c.expectArgs(1)
		c.expectClean()
	case "count":
		c.expectArgs(3)
		c.expectCount(c.args[1], must(strconv.Atoi(c.args[2]))(c.world))
	case "baseline":
		c.expectArgs(1)
		c.check(c.Baseline(c.ctx))
	case "save":
		c.expectArgs(1)
		c.saved = c.inventory()
	case "intact":
		c.expectSavedIntact(c.args[1:]...)
	case "add":
		c.addResource()
	default:
		c.Fatalf("account has no subcommand %q", c.args[0])
	}
}

func (c command) expectSavedIntact(kinds ...string) {
	if len(c.saved) == 0 {
		c.Fatal("account save must come first")
	}
	for _, kind := range kinds {
		if !slices.ContainsFunc(c.saved, func(r emulated.Resource) bool { return r.Kind == kind }) {
			c.Fatalf("the saved account has no %s", kind)
		}
	}
	c.expectIntact(c.saved, kinds...)
}

// addResource makes a resource that is tagged as a cluster's own.
func (c command) addResource() {
	if len(c.args) < 3 {
		c.Fatal("usage: account add KIND CLUSTER [expired] [region=REGION] [TAG=VALUE...]")
	}
	kind, cluster := c.args[1], c.args[2]
	m := c.maker(cluster, awscloud.OwnedTags(cluster))
	for _, option := range c.args[3:] {
		key, value, isPair := strings.Cut(option, "=")
		switch {
		case option == "expired":
			maps.Copy(m.tags, staleTags(cluster, "1"))
		case key == "region":
			m = m.in(value)
		case isPair:
			m = m.with(key, value)
		default:
			c.Fatalf("account add has no option %q", option)
		}
	}
	switch {
	case kind == "vpc":
		m.network()
	case recipes[kind] != nil:
		recipes[kind](m)
	default:
		c.Fatalf("there is no recipe for %s", kind)
	}
}

// metadata checks a value in metadata.json.
func (c command) metadata() {
	key := c.args[0]
	if c.args[1] == "matches" {
		c.expectArgs(3)
		c.matches(key, c.world.metadata()[key], c.args[2])
		return
	}
	c.expectArgs(2)
	c.expectMetadata(key, c.args[1])
}

// artifact checks that some artifacts match a glob, and that their content matches each pattern.
func (c command) artifact() {
	c.matches(c.args[0], c.world.artifact(c.args[0]), c.args[1:]...)
}
