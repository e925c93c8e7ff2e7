package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kubetest2kops/kubetest2-kops/internal/environ"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

type options struct {
	config                       sandbox.Config
	command                      []string
	strict, keep                 bool
	install, listFaults, version bool
}

// Flags returns the command's flags, for the reference in the manual.
func Flags() *pflag.FlagSet {
	_, flags := newOptions()
	return flags
}

func newOptions() (*options, *pflag.FlagSet) {
	o := &options{config: sandbox.Config{Tools: tools.Default(os.Environ()), Faults: &fault.Set{}}}
	c := &o.config
	flags := pflag.NewFlagSet("kops-sandbox", pflag.ContinueOnError)
	flags.SetInterspersed(false)
	flags.SetOutput(io.Discard)
	flags.DurationVar(&c.Healthy, "boot-time", 15*time.Second, "Time from the launch of the control plane until the critical pods run.")
	flags.DurationVar(&c.DNS, "dns-time", 0, "Time from the launch until the placeholder records are replaced; a third of --boot-time if not given.")
	flags.DurationVar(&c.Joined, "join-time", 0, "Time from the launch until the last node joins; two thirds of --boot-time if not given.")
	flags.DurationVar(&c.Terminate, "terminate-time", 3*time.Second, "Time that an instance takes to terminate.")
	flags.DurationVar(&c.Unblock, "unblock-time", time.Second, "Time that S3 goes on denying a public policy after the block is lifted.")
	flags.StringArrayVar(&c.Zones, "zone", nil, "A hosted zone to create, besides "+sandbox.DefaultZone+" and $KOPS_DNS_DOMAIN. Repeatable.")
	flags.StringArrayVar(&c.Buckets, "bucket", nil, "A bucket to create, besides those that the command and its KOPS_ variables name. Repeatable.")
	flags.Var(c.Faults, "fault", "Something to go wrong, for good or for a time. Repeatable.")
	flags.BoolVar(&o.listFaults, "list-faults", false, "List the faults and exit.")
	flags.BoolVar(&c.Tools.Conformance, "conformance", false, "Serve Kubernetes' real e2e.test in place of the small suite.")
	flags.BoolVar(&c.Tools.Terraform, "terraform", false, "Serve Terraform and its AWS provider, a large download. A command with --terraform-version implies it.")
	flags.BoolVar(&o.strict, "strict", false, "Exit 124 if the command succeeds and the account is not as it was.")
	flags.BoolVar(&o.keep, "keep", false, "Keep the sandbox's directory, with its home and its servers' logs.")
	flags.BoolVar(&o.install, "install", false, "Install the tools and exit.")
	flags.BoolVar(&o.version, "version", false, "Print the version and exit.")
	return o, flags
}

var bucketURL = regexp.MustCompile(`s3://([a-z0-9][a-z0-9.-]{2,62})`)

func (o *options) parse(flags *pflag.FlagSet, args []string) error {
	if err := flags.Parse(args); err != nil {
		return err
	}
	c, env := &o.config, environ.Env(os.Environ())
	o.command = flags.Args()
	c.Tools.Terraform = c.Tools.Terraform || strings.Contains(strings.Join(o.command, " "), "--terraform-version")
	if !flags.Changed("dns-time") {
		c.DNS = c.Healthy / 3
	}
	if !flags.Changed("join-time") {
		c.Joined = c.Healthy * 2 / 3
	}
	for _, name := range []string{"boot-time", "dns-time", "join-time", "terminate-time", "unblock-time"} {
		if d, _ := flags.GetDuration(name); d < 0 {
			return fmt.Errorf("--%s is negative: give a time such as 10s", name)
		}
	}
	if domain := env.Get("KOPS_DNS_DOMAIN"); domain != "" && !strings.HasSuffix(domain, "k8s.local") {
		c.Zones = append(c.Zones, domain)
	}
	named := slices.Concat(o.command, []string{env.Get("KOPS_STATE_STORE"), env.Get("KOPS_DISCOVERY_STORE")})
	for _, m := range bucketURL.FindAllStringSubmatch(strings.Join(named, " "), -1) {
		c.Buckets = append(c.Buckets, m[1])
	}
	// The programs that came with this one are found first.
	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("finding this program: %w", err)
	}
	c.Path = []string{filepath.Dir(self)}
	return nil
}
