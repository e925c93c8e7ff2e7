package deployer

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync"

	"sigs.k8s.io/kubetest2/pkg/artifacts"

	"k8s.io/klog/v2"
	"sigs.k8s.io/kubetest2/pkg/types"

	"github.com/spf13/pflag"

	"github.com/kubetest2kops/kubetest2-kops/internal/buildinfo"
	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/find"
	"github.com/kubetest2kops/kubetest2-kops/internal/kubeconfig"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/testresults"
)

// Name is the deployer's name on kubetest2's command line.
const Name = "kops"

var (
	_ types.NewDeployer            = New
	_ types.DeployerWithInit       = (*deployer)(nil)
	_ types.DeployerWithFinish     = (*deployer)(nil)
	_ types.DeployerWithKubeconfig = (*deployer)(nil)
	_ types.DeployerWithProvider   = (*deployer)(nil)
	_ types.DeployerWithVersion    = (*deployer)(nil)
	_ types.DeployerWithPostTester = (*deployer)(nil)
)

type deployer struct {
	common types.Options
	given  *run.Call
	// state opens the run once, and gives every caller the same error.
	state func() (*run.State, error)
	calls calls
	// beforeTester lists the reports that were there when the tester started.
	beforeTester *testresults.Snapshot
}

// New returns the deployer and its flags.
//
// app.Main runs only kubetest2's own verbs, so Upgrade becomes a part of Up or of Init. Only our driver prints Up's
// summary, checks the gates after --pre-test-cmd, ends the commands' background processes, watches the tests, stops
// them when the lease is lost, queues its output, and keeps two clusters' artifacts apart.
func New(common types.Options) (types.Deployer, *pflag.FlagSet) {
	given, flags, flagsErr := run.NewCall()
	d := &deployer{common: common, given: given}
	d.state = sync.OnceValues(func() (*run.State, error) {
		if flagsErr != nil {
			return nil, flagsErr
		}
		in := given.Invocation(common)
		return run.Open(in, run.Select(in))
	})
	return d, flags
}

// with runs do, and then exports the cluster's variables: kubetest2 has no other way to pass them to a tester.
func (d *deployer) with(ctx context.Context, do run.Func) error {
	s, err := d.state()
	if err != nil {
		return err
	}
	if err := s.ApplyEnv(); err != nil {
		return err
	}
	err = do(ctx, s)
	// The kops before an upgrade may have had a base URL, and the new one none.
	return errors.Join(err, run.Unsetenv("KOPS_BASE_URL"), run.Setenv(s.Environ()))
}

// call runs work that Down may stop.
func (d *deployer) call(do run.Func) error {
	return d.calls.run(func(ctx context.Context) error { return d.with(ctx, do) })
}

// selectCluster fails if the commands that kubetest2 is about to run could not reach the cluster.
func selectCluster(ctx context.Context, s *run.State) error {
	return kubeconfig.WithCluster(ctx, s, func(context.Context) error { return nil })
}

// runsCommands reports whether this invocation runs a tester, or a command before or after one.
func runsCommands(o types.Options) bool {
	return o.ShouldTest() || len(o.PreTestCmd())+len(o.PostTestCmd()) > 0
}

// Init checks the command line. kubetest2 cannot be told
// later to skip the tester, and does not call Down after a failed Init. So if the tester must not run, Init
// runs Down itself, if --down was given, and then fails.
func (d *deployer) Init() error {
	if err := d.call(run.Init); err != nil {
		return err
	}
	mistake := d.given.CheckUpgradeFlags()
	if d.common.ShouldUp() {
		return mistake
	}
	err := d.call(func(ctx context.Context, s *run.State) error {
		if mistake != nil {
			return mistake
		}
		if s.Plan.Upgrade.Wanted && s.Plan.Build {
			return errors.New("this program upgrades to a --build only together with --up")
		}
		return prepareCluster(ctx, s, d.common)
	})
	if err != nil && d.common.ShouldDown() {
		return errors.Join(err, d.Down())
	}
	return err
}

func (d *deployer) Build() error { return d.call(Build.Run) }

// Up also upgrades the cluster, if the flags ask for that.
func (d *deployer) Up() error {
	if err := d.call(Up.Run); err != nil {
		return err
	}
	return d.call(func(ctx context.Context, s *run.State) error { return prepareCluster(ctx, s, d.common) })
}

// prepareCluster does what kubetest2 makes no call for, between Up and the commands that use the cluster.
func prepareCluster(ctx context.Context, s *run.State, common types.Options) error {
	if Upgrade.Wanted(s.Plan) {
		defer StopWatching(ctx, s)
		if err := step.Do(ctx, Upgrade.Name, func(ctx context.Context) error { return Upgrade.Run(ctx, s) }); err != nil {
			return err
		}
	}
	if common.ShouldTest() {
		return kubeconfig.WithCluster(ctx, s, func(ctx context.Context) error { return kubeconfig.Verify(ctx, s) })
	}
	if !runsCommands(common) {
		return nil
	}
	return selectCluster(ctx, s)
}

// IsUp checks each readiness gate once. An error means that the state of the cluster is unknown.
func (d *deployer) IsUp() (bool, error) {
	var up bool
	err := d.call(func(ctx context.Context, s *run.State) error {
		return s.OnCluster(ctx, func(ctx context.Context, s *run.State) (err error) {
			up, err = isUp(ctx, s)
			return err
		})
	})
	return up && err == nil, err
}

func (d *deployer) DumpClusterLogs() error { return d.call(DumpClusterLogs.Run) }

// Down first cancels every running call except another Down: on a signal, kubetest2 calls it while Up is running.
func (d *deployer) Down() error {
	d.calls.stop(errors.New("stopped by Down"))
	return d.calls.runToEnd(func() error { return d.with(context.Background(), Down(noDumpLimit).Run) })
}

// PostTest publishes the version marker if the tests passed, and the tester's reports agree. It fails if the lease was lost during the tests,
// since kubetest2 offers no way to stop them at that point.
func (d *deployer) PostTest(testErr error) error {
	return d.call(func(ctx context.Context, s *run.State) error {
		if testErr != nil {
			return errors.Join(selectCluster(ctx, s), find.CheckNotLost(ctx, s, true))
		}
		if d.beforeTester != nil {
			// kubetest2 does not say whether the tester was told to allow a run without tests.
			allowNoTests := slices.Contains(os.Args, "--allow-no-tests")
			if err := d.beforeTester.ReadNew(ctx).Verdict(allowNoTests, testresults.AnyTester); err != nil {
				return err
			}
		}
		if err := selectCluster(ctx, s); err != nil || s.Plan.PublishVersionMarker == "" {
			return err
		}
		return step.Do(ctx, PublishMarker.Name, func(ctx context.Context) error { return PublishMarker.Run(ctx, s) })
	})
}

// Finish releases what a failed Build or Up reserved, unless Down has released it.
func (d *deployer) Finish() error {
	defer klog.Flush()
	return d.calls.runToEnd(func() error { return d.with(context.Background(), run.Finish) })
}

// Kubeconfig is the file that the tester should use. kubetest2 asks just before it starts the tester.
func (d *deployer) Kubeconfig() (string, error) {
	d.beforeTester = new(testresults.Take(context.Background(), artifacts.BaseDir(), d.common.RunDir()))
	path := environ.Env(os.Environ()).With(d.given.Variables()...).Kubeconfig()
	err := d.call(func(ctx context.Context, s *run.State) error {
		return kubeconfig.WithCluster(ctx, s, func(context.Context) error {
			path = s.Kubeconfig
			return nil
		})
	})
	return path, err
}

// Provider is the cloud's name.
func (d *deployer) Provider() string {
	if s, err := d.state(); err == nil {
		return s.Plan.CloudName
	}
	return cmp.Or(d.given.Options.CloudProvider, Name)
}

func (d *deployer) Version() string { return buildinfo.Version() }
