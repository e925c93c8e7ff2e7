package cli

import (
	"cmp"
	"errors"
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
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/google"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/machines"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/releases"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

type options struct {
	config                       sandbox.Config
	command, kops                []string
	strict, keep, google         bool
	install, listFaults, version bool
}

// Flags returns the command's flags, for generating docs/flags.md.
func Flags() *pflag.FlagSet {
	_, flags := newOptions()
	return flags
}

func newOptions() (*options, *pflag.FlagSet) {
	o := &options{config: sandbox.Config{Tools: tools.Default(os.Environ()), Faults: &fault.Set{}, Kops: map[string]string{}}}
	c := &o.config
	flags := pflag.NewFlagSet("kops-sandbox", pflag.ContinueOnError)
	flags.SetInterspersed(false)
	flags.SetOutput(io.Discard)
	flags.DurationVar(&c.Healthy, "boot-time", 15*time.Second, "Time from the launch of the control plane until the critical pods run.")
	flags.DurationVar(&c.DNS, "dns-time", 0, "Time from the launch until the DNS add-on starts; a third of --boot-time if not given.")
	flags.BoolVar(&c.RealDNS, "real-dns", true, "Run the real external-dns or dns-controller on AWS. With =false a timer writes the records, and neither is built. A command that names another cloud implies that.")
	flags.DurationVar(&c.Joined, "join-time", 0, "Time from the launch until the last node joins; two thirds of --boot-time if not given.")
	flags.DurationVar(&c.Terminate, "terminate-time", 3*time.Second, "Time that an instance takes to terminate.")
	flags.DurationVar(&c.Unblock, "unblock-time", time.Second, "Time that S3 keeps denying a public policy after the public access block is removed.")
	flags.StringArrayVar(&c.Zones, "zone", nil, "A hosted zone to create, besides "+sandbox.DefaultZone+" and $KOPS_DNS_DOMAIN. Repeatable.")
	flags.StringArrayVar(&c.Buckets, "bucket", nil, "A bucket to create, besides those that the command and its KOPS_ variables name. Repeatable.")
	flags.Var(c.Faults, "fault", "A fault to inject: NAME, NAME=DURATION, or for cloud API calls "+fault.RuleForm+". Repeatable.")
	flags.BoolVar(&c.Crowded, "crowded", false, "Fill the AWS account with 3,000 roles, 1,000 buckets and 5,000 records of others, delay each call by 50 ms, and limit the rates of IAM and Route 53.")
	flags.BoolVar(&o.listFaults, "list-faults", false, "List the faults and exit.")
	flags.BoolVar(&c.Tools.Conformance, "conformance", false, "Serve Kubernetes' real e2e.test in place of the small suite.")
	flags.BoolVar(&c.Tools.RealNodes, "real-nodes", false, "Run systemd, sshd, containerd, the kubelet and kube-proxy on each machine, so that pods run. The host needs some packages, subordinate IDs and a cgroup.")
	flags.BoolVar(&c.Tools.Terraform, "terraform", false, "Serve Terraform and its AWS provider, a large download. A command with --terraform-version implies it.")
	flags.BoolVar(&o.google, "google", false, "Emulate Google's APIs and run Boskos too. A command that names gce, a gs:// URL or --build implies it.")
	flags.BoolVar(&c.Azure, "azure", false, "Emulate Azure too. A command that names azure implies it.")
	flags.BoolVar(&c.DigitalOcean, "digitalocean", false, "Emulate DigitalOcean too. A command that names digitalocean implies it.")
	flags.BoolVar(&c.Tools.OlderKubernetes, "older-kubernetes", false, "Run Kubernetes "+tools.OlderKubernetesVersion+" for a cluster of that version or an earlier one. A command that names 1.33 or has an --upgrade- flag implies it.")
	flags.StringArrayVar(&o.kops, "kops", nil, "Serve a kops binary or a script under a version, written as VERSION=PATH. Repeatable.")
	flags.BoolVar(&o.strict, "strict", false, "Exit 124 if the command succeeds but leaves resources behind or deletes existing ones.")
	flags.BoolVar(&o.keep, "keep", false, "Keep the sandbox's directory, including the home directory and the server logs.")
	flags.BoolVar(&o.install, "install", false, "Install the tools and exit.")
	flags.BoolVar(&o.version, "version", false, "Print the version and exit.")
	return o, flags
}

const cloudFlag = `--cloud(?:-provider)?[= ]`

var (
	storageAccountURL   = regexp.MustCompile(`azureblob://([a-z0-9]+)`)
	bucketURL           = regexp.MustCompile(`(?:s3|do)://([a-z0-9][a-z0-9.-]{2,62})`)
	usesOlderKubernetes = regexp.MustCompile(`(?:^|[^\d.])1\.33\b|--upgrade-`)
)

func (o *options) parse(flags *pflag.FlagSet, args []string) error {
	if err := flags.Parse(args); err != nil {
		return err
	}
	c, env := &o.config, environ.Env(os.Environ())
	o.command = flags.Args()
	c.Tools.Terraform = c.Tools.Terraform || strings.Contains(strings.Join(o.command, " "), "--terraform-version")
	c.Tools.OlderKubernetes = c.Tools.OlderKubernetes || usesOlderKubernetes.MatchString(strings.Join(o.command, " "))
	if i := slices.IndexFunc(machines.SimulatedFaults, c.Faults.Names); i >= 0 && c.Tools.RealNodes {
		return fmt.Errorf("only simulated machines can play --fault %s: leave out that or --real-nodes", machines.SimulatedFaults[i])
	}
	names := func(cloud string) bool {
		return regexp.MustCompile(cloudFlag + cloud + `\b`).MatchString(strings.Join(o.command, " "))
	}
	if !flags.Changed("real-dns") {
		c.RealDNS = !names("gce") && !names("azure") && !names("digitalocean")
	}
	c.Azure, c.DigitalOcean = c.Azure || names("azure"), c.DigitalOcean || names("digitalocean")
	c.Tools.DNS = c.RealDNS
	for _, entry := range o.kops {
		if err := o.addKops(entry); err != nil {
			return fmt.Errorf("--kops %s: %w", entry, err)
		}
	}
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
	for _, m := range storageAccountURL.FindAllStringSubmatch(strings.Join(named, " "), -1) {
		c.StorageAccounts = append(c.StorageAccounts, m[1])
	}
	o.findGoogle(strings.Join(append(named, env.Get("KOPS_STAGING_BUCKET")), " "))
	// Put this program's directory first on PATH, so that commands use the programs installed with it.
	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("finding this program: %w", err)
	}
	c.Path = []string{filepath.Dir(self)}
	return nil
}

// addKops adds one value of --kops to the configuration.
func (o *options) addKops(entry string) error {
	version, file, _ := strings.Cut(entry, "=")
	version = strings.TrimPrefix(strings.TrimSpace(version), "v")
	switch {
	case version == "" || file == "":
		return errors.New("write VERSION=PATH, such as 1.37.0=./kops")
	case o.config.Kops[version] != "":
		return fmt.Errorf("an earlier --kops has the version %s: give each program its own", version)
	}
	o.config.Kops[version] = file
	return releases.CheckKops(version, file)
}

var (
	usesGoogle   = regexp.MustCompile(cloudFlag + `gce\b|gs://|--build\b`)
	googleBucket = regexp.MustCompile(`gs://([a-z0-9][a-z0-9._-]{2,62})`)
	projectFlag  = regexp.MustCompile(`--(?:gcp-)?project[= ]([a-z][a-z0-9-]*)`)
	resourceType = regexp.MustCompile(`--boskos-resource-type[= ]([\w-]+)`)
)

// findGoogle adds Google's APIs if the command needs them, with the buckets and projects that it names.
func (o *options) findGoogle(command string) {
	if !o.google && !usesGoogle.MatchString(command) {
		return
	}
	values := func(pattern *regexp.Regexp) (found []string) {
		for _, m := range pattern.FindAllStringSubmatch(command, -1) {
			found = append(found, m[1])
		}
		return found
	}
	o.config.Tools.Google = true
	o.config.Google = &sandbox.GoogleConfig{
		Projects: values(projectFlag), Buckets: append(values(googleBucket), google.StagingBucket), ResourceType: cmp.Or(values(resourceType)...),
	}
}
