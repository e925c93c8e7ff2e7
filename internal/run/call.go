package run

import (
	"crypto/rand"
	"errors"
	"flag"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/features"
	"k8s.io/klog/v2"
	"sigs.k8s.io/kubetest2/pkg/artifacts"
	"sigs.k8s.io/kubetest2/pkg/types"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/failure"
	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
	"github.com/kubetest2kops/kubetest2-kops/internal/plan"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
	"github.com/kubetest2kops/kubetest2-kops/internal/testflags"
)

// A Call holds the deployer's part of a command line.
type Call struct {
	Options plan.Options
	// Tests are the flags of our own tester, if that is the one to run.
	Tests *testflags.Options
	// Recorded is that of plan.Invocation.
	Recorded bool

	flags *pflag.FlagSet
	// shellCluster is the one that `kops-e2e env` has pointed the shell at, or "".
	shellCluster string
}

// NewCall returns a call and the flags that fill it in. It takes what `kops-e2e env` exported out of this process,
// so that each cluster's settings come from its own record.
func NewCall() (*Call, *pflag.FlagSet, error) {
	c := &Call{Options: plan.DefaultOptions()}
	env := environ.Env(os.Environ())
	if name := shell.ClusterOf(env); name != "" {
		c.shellCluster = record.Open(env).Load(name).Cluster
	}
	envErr := Unsetenv(append(shell.Exported(env), shell.MarksVariable)...)
	flags, err := flagx.New(&c.Options)
	c.flags = flags
	// client-go logs ten lines about its feature gates on first use. Using them before -v is parsed prevents that.
	features.FeatureGates().Enabled(features.WatchListClient)
	flagx.AllowDays(flags)
	addKlogFlags(flags)
	return c, flags, errors.Join(envErr, err)
}

func addKlogFlags(flags *pflag.FlagSet) {
	logging := flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(logging)
	flags.AddGoFlagSet(logging)
	logging.VisitAll(func(original *flag.Flag) {
		f := flags.Lookup(original.Name)
		f.Hidden = f.Name != "v"
		f.Value = klogValue{f.Value, f.DefValue}
	})
	threshold := flags.Lookup("stderrthreshold")
	threshold.Value = thresholdValue{threshold.Value, flags.Lookup("legacy_stderr_threshold_behavior").Value}
}

// A klogValue takes an empty value to mean unset, as the deployer's own flags do.
type klogValue struct {
	pflag.Value
	unset string
}

func (v klogValue) Set(text string) error {
	err := v.Value.Set(text)
	if err != nil && strings.TrimSpace(text) == "" {
		return v.Value.Set(v.unset)
	}
	return err
}

// A thresholdValue turns off klog's legacy behaviour, which is to ignore --stderrthreshold unless it writes to files.
type thresholdValue struct {
	pflag.Value
	legacy pflag.Value
}

func (v thresholdValue) Set(text string) error {
	err := v.Value.Set(text)
	if err != nil {
		return errors.New("give INFO, WARNING, ERROR or FATAL")
	}
	return v.legacy.Set(strconv.FormatBool(strings.TrimSpace(text) == ""))
}

// CheckUpgradeFlags fails if the call gives flags for new versions and all are empty, as after a script's failed curl.
// It would otherwise test the old version.
func (c *Call) CheckUpgradeFlags() error {
	var empty string
	for _, name := range []string{"upgrade-kops-binary-path", "upgrade-kops-version", "upgrade-kops-version-marker", "upgrade-kubernetes-version"} {
		given := c.flags.Lookup(name)
		if given.Value.String() != "" {
			return nil
		}
		if given.Changed {
			empty = "--" + name
		}
	}
	if empty == "" {
		return nil
	}
	return failure.Cause{Rule: failure.UpgradeEmpty, Key: empty}.Errorf("%s is empty, so there is no version to upgrade to: give it a value, or leave it out", empty)
}

// Variables are the NAME=VALUE entries of --env, which may hold secrets.
func (c *Call) Variables() []string { return environ.Env(os.Environ()).Complete(c.Options.Env) }

// Invocation adds kubetest2's own flags, the environment and the time.
func (c *Call) Invocation(common types.Options) plan.Invocation {
	env, options := environ.Env(os.Environ()), c.Options
	options.Env = c.Variables()
	// Up downloads the tester's package, so it must accept what the tester would.
	if c.Tests != nil && c.Tests.AllowMissingChecksum {
		options.AllowMissingChecksum = true
	}
	namesCluster := options.ClusterName != "" || env.Get("CLUSTER_NAME", "KOPS_CLUSTER_NAME") != ""
	if !namesCluster && !common.ShouldUp() && !options.Force {
		options.ClusterName = c.shellCluster
	}
	if common.ShouldUp() && !record.KeyOf(env.With(options.Env...)).InJob() && !env.InProw() {
		c.defaultVersions(&options, common.ShouldBuild())
	}
	return plan.Invocation{
		Options: options, Tests: c.Tests, Recorded: c.Recorded,
		Build: common.ShouldBuild(), Up: common.ShouldUp(), Test: common.ShouldTest(), Down: common.ShouldDown(),
		Environ: env, Artifacts: env.Path(artifacts.BaseDir()), RunDir: env.Path(common.RunDir()),
		Now: time.Now(), Nonce: strings.ToLower(rand.Text()[:6]),
	}
}

// defaultVersions gives a person the stable releases. A flag that is given and empty, as after a failed curl, stays an error.
func (c *Call) defaultVersions(o *plan.Options, builds bool) {
	isGiven := func(names ...string) bool { return slices.ContainsFunc(names, c.flags.Changed) }
	if !isGiven("kops-version", "kops-version-marker", "kops-binary-path") && (!builds || o.BuildKubernetes) {
		o.KopsVersion = "stable"
	}
	if !isGiven("kubernetes-version") && (!builds || !o.BuildKubernetes) {
		o.KubernetesVersion = "stable"
	}
}
