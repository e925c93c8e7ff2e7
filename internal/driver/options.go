package driver

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"sigs.k8s.io/kubetest2/pkg/artifacts"
	"sigs.k8s.io/kubetest2/pkg/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
)

// options are kubetest2's common flags, and the driver's own.
type options struct {
	Help              bool   `flag:"help h" desc:"Print this help."`
	Build             bool   `desc:"Build kops, or with --build-kubernetes Kubernetes, and stage it."`
	Up                bool   `desc:"Create the cluster."`
	Down              bool   `desc:"Dump the cluster's logs and delete it, even if an earlier step fails."`
	Test              string `desc:"The tester to run, such as kops or exec. Its arguments come after --."`
	SkipJUnit         bool   `flag:"skip-test-junit-report" desc:"Leave the Test case out of junit_runner.xml."`
	ID                string `flag:"run-id" desc:"Names the run directory. If not given, PROW_JOB_ID or a random name."`
	RunDirInArtifacts bool   `flag:"rundir-in-artifacts" desc:"Put the run directory among the artifacts."`

	DryRun      bool          `desc:"Check the command line and print the plan. It uses no network and writes nothing."`
	GracePeriod time.Duration `desc:"Time for dumping and deleting after a signal. Do not exceed the job's grace period. Under Prow, that is the default unless --deadline is given."`
	Deadline    time.Duration `desc:"Time limit of the whole run. With --down, the grace period at its end is reserved for Down. Under Prow, the default is what is left of the job's timeout and grace period; 0 turns that off."`
	Version     bool          `desc:"Print the version."`

	AllowNoTests  bool          `desc:"Pass even if the tester's reports hold no test that ran."`
	MaxTestOutage time.Duration `desc:"Stop the tests when the API server has been down this long; 0 for no limit. If not given, 10m for the kops and ginkgo testers, and no limit for others."`

	preTest, postTest commandList
	env               environ.Env

	deadlineGiven, graceGiven, outageGiven, artifactsGiven bool
}

const defaultGrace = 15 * time.Minute

var _ types.Options = (*options)(nil)

func newOptions(env environ.Env) (*options, *pflag.FlagSet, error) {
	o := &options{GracePeriod: defaultGrace, env: env}
	flags, err := flagx.New(o)
	if err != nil {
		return nil, nil, err
	}
	flagx.AllowDays(flags)
	watch(flags.Lookup("deadline"), &o.deadlineGiven)
	watch(flags.Lookup("grace-period"), &o.graceGiven)
	watch(flags.Lookup("max-test-outage"), &o.outageGiven)
	flags.Var(&o.preTest, "pre-test-cmd", "A command and its arguments, separated by commas, to run before the tester. Repeat the flag for more commands.")
	flags.Var(&o.postTest, "post-test-cmd", "A command and its arguments, separated by commas, to run after the tester. Repeat the flag for more commands.")
	if err := artifacts.BindFlags(flags); err != nil {
		return nil, nil, err
	}
	dir := flags.Lookup("artifacts")
	dir.Usage = "The directory for logs and reports. If not given, ARTIFACTS or ./_artifacts."
	dir.DefValue = ""
	flags.Lookup("rundir").Usage = "The directory for each run's binaries. If not given, KUBETEST2_RUN_DIR or ./_rundir."
	return o, flags, nil
}

// complete fills in what was not given, and checks the rest.
func (o *options) complete(flags *pflag.FlagSet, problems *flagx.Problems) {
	o.ID = cmp.Or(o.ID, o.env.Get("PROW_JOB_ID"), strings.ToLower(rand.Text()[:12]))
	dir := flags.Lookup("artifacts")
	o.artifactsGiven = dir.Changed && dir.Value.String() != ""
	// Ginkgo changes directory, so the paths must be absolute. An empty variable means unset.
	for name, otherwise := range map[string]string{
		"artifacts": cmp.Or(o.env.Get("ARTIFACTS"), "_artifacts"), "rundir": cmp.Or(o.env.Get("KUBETEST2_RUN_DIR"), "_rundir"),
	} {
		f := flags.Lookup(name)
		if f.Changed && f.Value.String() != "" {
			otherwise = f.Value.String()
		}
		if name == "artifacts" || !o.RunDirInArtifacts {
			otherwise = o.env.Path(otherwise)
		}
		problems.Check("--"+name, f.Value.Set(otherwise))
	}
	if !filepath.IsLocal(o.ID) {
		problems.Addf("--run-id: %q cannot name a directory inside the run directory", o.ID)
	}
	if err := o.checkLimits(); err != nil {
		*problems = append(*problems, err)
	}
}

func (o *options) checkLimits() error {
	if o.GracePeriod <= 0 || o.Deadline < 0 {
		return errors.New("--grace-period and --deadline must be more than 0, such as 15m")
	}
	if o.Deadline > 0 && o.Down && o.Deadline <= o.GracePeriod {
		return fmt.Errorf("--deadline=%s leaves no time besides --grace-period=%s: lengthen the one or shorten the other", o.Deadline, o.GracePeriod)
	}
	return nil
}

func (o *options) HelpRequested() bool       { return o.Help }
func (o *options) ShouldBuild() bool         { return o.Build }
func (o *options) ShouldUp() bool            { return o.Up }
func (o *options) ShouldDown() bool          { return o.Down }
func (o *options) ShouldTest() bool          { return o.Test != "" }
func (o *options) SkipTestJUnitReport() bool { return o.SkipJUnit }
func (o *options) RunID() string             { return o.ID }
func (o *options) RundirInArtifacts() bool   { return o.RunDirInArtifacts }
func (o *options) PreTestCmd() []string      { return o.preTest.first() }
func (o *options) PostTestCmd() []string     { return o.postTest.first() }

func (o *options) RunDir() string {
	if o.RunDirInArtifacts {
		return filepath.Join(artifacts.BaseDir(), artifacts.RunDir(), o.ID)
	}
	return filepath.Join(artifacts.RunDir(), o.ID)
}
