// Package testflags holds the tester's flags. The deployer reads them too, to
// check and fetch the test package before the tester starts.
package testflags

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
	"github.com/kubetest2kops/kubetest2-kops/pkg/release"
)

// Options are the flags after "--".
type Options struct {
	Help    bool `flag:"help h" desc:"Print this help."`
	Version bool `desc:"Print the version."`

	Parallel      int           `desc:"How many tests run at once."`
	FocusRegex    string        `desc:"Run only the tests whose names match."`
	SkipRegex     string        `desc:"Skip the tests whose names match. If not given, a list is built from the cluster's spec."`
	LabelFilter   string        `desc:"Run only the tests whose Ginkgo labels match."`
	FlakeAttempts int           `desc:"How many tries a test gets to pass."`
	Timeout       time.Duration `desc:"Time limit of the whole suite."`
	RerunFailed   bool          `desc:"Run only the tests that failed, or were interrupted, in the last call with the same artifacts directory."`
	AllowNoTests  bool          `desc:"Pass even if Ginkgo's report says that no test ran."`
	GinkgoArgs    string        `desc:"More arguments for ginkgo, split as a shell would."`
	TestArgs      string        `desc:"More arguments for e2e.test, split as a shell would. They beat those derived from the cluster."`
	Provider      string        `desc:"e2e.test's --provider. If not given, it follows the cluster's cloud."`
	Env           flagx.List    `desc:"NAME=VALUE to add to the tests' environment; a bare NAME keeps your value. Repeatable."`

	TestPackageURL       string `flag:"test-package-url" desc:"The site that holds the test packages."`
	TestPackageBucket    string `desc:"A Google Cloud Storage bucket, in place of --test-package-url."`
	TestPackageDir       string `desc:"The directory of that site, such as release or ci."`
	TestPackageMarker    string `desc:"The file in that directory that names the version. If not given, latest.txt; but with no --test-package flag, the tests have the cluster's version."`
	TestPackageVersion   string `desc:"The version of the test package; 1.N for that version's newest patch; or stable or latest. It beats the marker, and no other ever stands in for it."`
	AllowMissingChecksum bool   `desc:"Run a downloaded program that has no published checksum."`
	UseBuiltBinaries     bool   `desc:"Take ginkgo, e2e.test and kubectl from the run directory, where --build-kubernetes puts them."`
	UseBinariesFromPath  bool   `desc:"Take ginkgo, e2e.test and kubectl from PATH."`
}

const defaultSite, defaultDir = "https://dl.k8s.io", "release"

// New returns the defaults, and the flags that change them.
func New() (*Options, *pflag.FlagSet, error) {
	o := &Options{
		Parallel: 1, FlakeAttempts: 1, Timeout: 24 * time.Hour,
		TestPackageURL: defaultSite, TestPackageDir: defaultDir,
	}
	flags, err := flagx.New(o)
	flagx.AllowDays(flags)
	return o, flags, err
}

// Parse reads and checks a command line. It has no side effects.
func Parse(args []string) (*Options, error) {
	o, flags, err := New()
	if err != nil {
		return nil, err
	}
	if err := flagx.Parse(flags, args); err != nil {
		return nil, err
	}
	return o, o.Check()
}

// Check reports every problem with the options.
func (o *Options) Check() error {
	var problems flagx.Problems
	for _, f := range [][2]string{{"--focus-regex", o.FocusRegex}, {"--skip-regex", o.SkipRegex}} {
		_, err := regexp.Compile(f[1])
		problems.Check(f[0], err)
	}
	for _, f := range [][2]string{{"--ginkgo-args", o.GinkgoArgs}, {"--test-args", o.TestArgs}} {
		_, err := shell.Split(f[1])
		problems.Check(f[0], err)
	}
	if o.Parallel < 1 || o.FlakeAttempts < 1 || o.Timeout <= 0 {
		problems.Addf("--parallel, --flake-attempts and --timeout must be more than 0")
	}
	if o.UseBuiltBinaries && o.UseBinariesFromPath {
		problems.Addf("give only one of --use-built-binaries and --use-binaries-from-path")
	}
	if o.TestPackageVersion != "" && !release.IsVersion(o.TestPackageVersion) && !release.IsAlias(o.TestPackageVersion) {
		problems.Addf("--test-package-version: %q is not a version, such as v1.34.1, 1.34, stable or latest", o.TestPackageVersion)
	}
	problems.Check("--test-package-url", release.CheckURL(o.Request().Marker))
	problems.Check("--env", CheckEnv(o.Env))
	return problems.Err()
}

// Downloads reports whether the binaries come from a published package.
func (o *Options) Downloads() bool { return !o.UseBuiltBinaries && !o.UseBinariesFromPath }

// Request names the test package.
func (o *Options) Request() release.TestRequest {
	site := o.TestPackageURL
	if o.TestPackageBucket != "" {
		site = "gs://" + strings.TrimPrefix(o.TestPackageBucket, "gs://")
	}
	marker := strings.TrimRight(site, "/") + "/" + strings.Trim(o.TestPackageDir, "/") + "/" + cmp.Or(o.TestPackageMarker, "latest.txt")
	if release.CheckURL(o.TestPackageMarker) == nil {
		marker = o.TestPackageMarker
	}
	follow := o.TestPackageMarker+o.TestPackageVersion == "" && site == defaultSite && o.TestPackageDir == defaultDir
	return release.TestRequest{Marker: marker, Version: o.TestPackageVersion, FollowCluster: follow}
}
