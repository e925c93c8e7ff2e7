// Package deployer is the kubetest2 deployer for kOps.
package deployer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/features"
	"k8s.io/klog/v2"
	"sigs.k8s.io/kubetest2/pkg/artifacts"
	"sigs.k8s.io/kubetest2/pkg/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/buildinfo"
	"github.com/kubetest2kops/kubetest2-kops/internal/downloads"
	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/step"
	"github.com/kubetest2kops/kubetest2-kops/internal/testflags"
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

// A deployer has each verb twice: with a context, for this project's driver,
// and without, for kubetest2's own.
type deployer struct {
	common  types.Options
	options options
	tests   *testflags.Options
	// broken is why the deployer cannot work at all, if it cannot.
	broken error

	// start makes the run once, and gives every caller the same error.
	start func() (*run, error)

	// busy is held by the verb that is running, and interrupt stops that verb.
	busy      sync.Mutex
	interrupt context.CancelFunc
	stoppable context.Context
}

// New returns the deployer and its flags.
func New(common types.Options) (types.Deployer, *pflag.FlagSet) {
	d := &deployer{common: common, options: defaultOptions()}
	d.stoppable, d.interrupt = context.WithCancel(context.Background())
	d.start = sync.OnceValues(func() (*run, error) {
		if d.broken != nil {
			return nil, d.broken
		}
		return newRun(d.invocation())
	})
	flags, err := flagx.New(&d.options)
	d.broken = err
	// client-go logs ten lines about its feature gates on first use, unless that comes before -v is read.
	features.FeatureGates().Enabled(features.WatchListClient)
	logging := flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(logging)
	flags.AddGoFlagSet(logging)
	logging.VisitAll(func(f *flag.Flag) { flags.Lookup(f.Name).Hidden = f.Name != "v" })
	return d, flags
}

func (d *deployer) invocation() invocation {
	env := environ.Env(os.Environ())
	return invocation{
		options: d.options, tests: d.tests,
		build: d.common.ShouldBuild(), up: d.common.ShouldUp(), down: d.common.ShouldDown(),
		env: env, artifacts: env.Path(artifacts.BaseDir()), runDir: env.Path(d.common.RunDir()),
		now: time.Now(), nonce: strings.ToLower(rand.Text()[:6]),
	}
}

// ExpectTester tells the deployer which tester will run, so that Up can fetch what ours needs.
func (d *deployer) ExpectTester(name string, args []string) (checked bool, err error) {
	if name == Name {
		d.tests, err = testflags.Parse(args)
	}
	return name == Name, err
}

// Describe writes what the verbs would do. It reads no file, so it knows nothing of earlier invocations.
func (d *deployer) Describe(w io.Writer) error {
	in := d.invocation()
	p, err := newPlan(in, record.Record{})
	_, mirrorErr := downloads.NewClient(p.env, in.Mirror)
	if err := errors.Join(d.broken, err, mirrorErr); err != nil {
		return err
	}
	p.describe(w)
	return nil
}

// Variables returns --env.
func (d *deployer) Variables() []string { return d.options.Env }

// do runs one verb at a time.
func (d *deployer) do(ctx context.Context, verb func(*run, context.Context) error) error {
	d.busy.Lock()
	defer d.busy.Unlock()
	r, err := d.start()
	if err != nil {
		return err
	}
	return verb(r, ctx)
}

// Init checks the command line, and exports the cluster's variables to this process.
func (d *deployer) Init() error { return d.InitContext(d.stoppable) }

func (d *deployer) InitContext(ctx context.Context) error {
	return d.do(ctx, func(r *run, ctx context.Context) error { return r.init(ctx, d.common.ShouldTest()) })
}

func (d *deployer) Build() error { return d.BuildContext(d.stoppable) }

func (d *deployer) BuildContext(ctx context.Context) error {
	return d.do(ctx, noteFailure((*run).buildAndStage))
}

func (d *deployer) Up() error { return d.UpContext(d.stoppable) }

func (d *deployer) UpContext(ctx context.Context) error {
	return d.do(ctx, noteFailure((*run).bringUp))
}

func noteFailure(verb func(*run, context.Context) error) func(*run, context.Context) error {
	return func(r *run, ctx context.Context) error {
		err := verb(r, ctx)
		r.failed = r.failed || err != nil
		return err
	}
}

// IsUp makes one pass over the gates. An error means that it could not tell.
func (d *deployer) IsUp() (up bool, err error) {
	err = d.do(d.stoppable, func(r *run, ctx context.Context) (err error) {
		up, err = r.isUp(ctx)
		return err
	})
	return up, err
}

func (d *deployer) DumpClusterLogs() error { return d.DumpContext(context.Background()) }

func (d *deployer) DumpContext(ctx context.Context) error { return d.do(ctx, (*run).dump) }

// Down first stops any other verb: on a signal, kubetest2 calls it beside a running Up.
func (d *deployer) Down() error {
	d.interrupt()
	return d.DownContext(context.Background(), context.Background())
}

// DownContext dumps the cluster until dumping ends, and deletes it.
func (d *deployer) DownContext(ctx, dumping context.Context) error {
	return d.do(ctx, func(r *run, ctx context.Context) error { return r.tearDown(ctx, dumping) })
}

func (d *deployer) PostTest(testErr error) error { return d.PostTestContext(d.stoppable, testErr) }

// PostTestContext publishes the version marker after tests that passed.
func (d *deployer) PostTestContext(ctx context.Context, testErr error) error {
	if testErr != nil || d.options.PublishVersionMarker == "" {
		return nil //nolint:nilerr // The tests' failure is reported already.
	}
	return d.do(ctx, func(r *run, ctx context.Context) error { return step.Do(ctx, "PublishMarker", r.publish) })
}

// Finish gives back what a failed Build or Up took, if no Down has.
func (d *deployer) Finish() error {
	defer klog.Flush()
	ctx, cancel := poll.Within(context.Background(), 2*time.Minute)
	defer cancel()
	return d.do(ctx, func(r *run, ctx context.Context) error {
		if r.stopHeartbeat != nil {
			r.stopHeartbeat()
		}
		if r.holdings.IsEmpty() || r.keepsHoldings() {
			return nil
		}
		return r.giveBack(ctx)
	})
}

func (d *deployer) Kubeconfig() (string, error) {
	return environ.Env(os.Environ()).With(d.options.Env...).Kubeconfig(), nil
}

// Provider is the cloud's name.
func (d *deployer) Provider() string {
	if r, err := d.start(); err == nil {
		return r.cloudName
	}
	return cmp.Or(d.options.CloudProvider, Name)
}

func (d *deployer) Version() string { return buildinfo.Version() }
