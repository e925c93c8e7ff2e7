package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/aws/moto"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/google"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

// TestScripts runs each script in a sandbox of its own. testdata/scripts/README.md says how to write one.
func TestScripts(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("testdata/scripts/*.txtar")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no scripts: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			s := readScript(t, file)
			scenario(t, s.config, s.runIn)
		})
	}
}

// A script is one file of testdata/scripts, and the state of its commands.
type script struct {
	file   string
	config sandbox.Config
	// cloud and skipsGates decide the flags of the command job.
	cloud      string
	skipsGates bool

	scriptState
}

// readScript obeys the comment at the top of a script.
func readScript(t *testing.T, file string) *script {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	header, _, _ := strings.Cut(string(text), "\n\n")
	lines := strings.Split(header, "\n")
	if !strings.HasPrefix(header, "# ") || !strings.HasSuffix(lines[0], ".") {
		t.Fatalf("%s must start with a sentence that says what it shows", file)
	}
	if slices.Contains(lines, "# long") {
		long(t)
	}
	s := &script{file: file, config: with(), cloud: "aws"}
	for _, line := range lines {
		options, found := strings.CutPrefix(line, "# sandbox:")
		if !found {
			continue
		}
		for option := range strings.FieldsSeq(options) {
			s.configure(t, option)
		}
	}
	return s
}

func (s *script) configure(t *testing.T, option string) {
	name, value, _ := strings.Cut(option, "=")
	switch name {
	case "no-boot":
		s.config.Faults.Add(fault.APIDown, 0)
		s.skipsGates = true
	case "gce":
		s.cloud = name
		s.config = withGoogle(t, s.config, "users")
		s.config.NoAWS = true
	case "fake-kops":
		s.cloud = name
		s.config.DigitalOcean = true
	case "bucket":
		s.config.Buckets = append(s.config.Buckets, value)
	case "zone":
		s.config.Zones = append(s.config.Zones, value)
	case "slow-termination":
		s.config.Terminate = 2 * time.Second
	case "terraform":
		needs(t, func(c *tools.Cache) { c.Terraform = true })
	default:
		t.Fatalf("%s: the sandbox has no option %q", s.file, option)
	}
}

func (s *script) runIn(w *world) {
	deadline, _ := w.ctx.Deadline()
	testscript.RunT(scriptRunner{w.TB}, testscript.Params{
		Files:       []string{s.file},
		WorkdirRoot: w.work,
		Deadline:    deadline,
		Cmds:        s.commands(w),
		Setup: func(env *testscript.Env) error {
			w.work = env.WorkDir
			if s.cloud == "fake-kops" {
				w.write("fake-kops", "%s", fakeKops)
			}
			env.Vars = slices.Concat(w.Env, w.scriptVariables())
			return nil
		},
	})
}

// scriptVariables are in lower case, since the programs inherit them and read many names in upper case.
func (w *world) scriptVariables() []string {
	return []string{
		"WORK=" + w.work,
		"account=" + moto.Account,
		"cluster=" + clusterName,
		"external_dns=" + externalDNS,
		"kops=" + toolCache.Kops(),
		"local_cluster=" + localName,
		"no_dns=" + strings.TrimPrefix(noDNS, "--create-args="),
		"project=" + google.Project,
		"records=" + w.Env.StateDir(),
		"terraform_version=" + tools.TerraformVersion,
		"testdata=" + must(filepath.Abs("testdata"))(w),
	}
}

// A scriptRunner runs a script in the scenario's own test, since a process can have only one sandbox.
type scriptRunner struct{ testing.TB }

func (r scriptRunner) Run(_ string, body func(testscript.T)) { body(r) }
func (scriptRunner) Parallel()                               {}
func (scriptRunner) Verbose() bool                           { return false }

// A scriptLine reports a helper's failure at the line that the script is running.
type scriptLine struct {
	testing.TB
	ts *testscript.TestScript
}

func (l scriptLine) Error(args ...any)                 { l.Fatal(args...) }
func (l scriptLine) Errorf(format string, args ...any) { l.Fatalf(format, args...) }
func (l scriptLine) Fatal(args ...any)                 { l.Fatalf("%s", fmt.Sprint(args...)) }
func (l scriptLine) Fatalf(format string, args ...any) { l.ts.Fatalf(format, args...) }
