package test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/fault"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/machines"
)

const (
	jobName     = "e2e-kops-aws-external-dns"
	clusterName = "e2e-" + jobName + "." + sandbox.DefaultZone
	region      = "eu-west-1"
	kopsMarker  = "https://storage.googleapis.com/k8s-staging-kops/kops/releases/markers/master/latest-ci-updown-green.txt"
	externalDNS = "--set=cluster.spec.externalDNS.provider=external-dns"
	jobImage    = "--image='099720109477/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-arm64-server-20260714'"
)

// prowJob is the job e2e-kops-aws-external-dns as Prow has it, with more flags for the deployer.
func prowJob(more ...string) []string {
	return slices.Concat([]string{
		"kubetest2", "kops", "-v", "2", "--up", "--down", "--cloud-provider=aws",
		"--create-args=" + jobImage + " --channel=alpha --networking=cilium " + externalDNS + " --dns=public",
		"--kops-version-marker=" + kopsMarker, "--kubernetes-version=https://dl.k8s.io/release/stable.txt", "--test=kops",
	}, more, []string{"--", "--test-args=-test.timeout=60m", "--test-package-marker=stable.txt", "--parallel=25"})
}

const smallArgs = "--create-args=--zones=" + region + "a --node-count=2 " + externalDNS

// small is a cheaper command line, for scenarios that are not about downloads or the settle time.
func small(more ...string) []string {
	return append([]string{
		"kubetest2", "kops", "--cloud-provider=aws", smallArgs, "--kops-binary-path=" + toolCache.Kops(),
		"--kubernetes-version=1.34.3", "--ssh-user=ubuntu", "--validation-count=1",
	}, more...)
}

// unbooted is a variant of small for scenarios that check only the account. Use it with noBoot.
func unbooted(more ...string) []string {
	return small(append([]string{"--skip-gates=dns,api,nodes,workloads,kubelets,extensions,kops"}, more...)...)
}

// noBoot returns a configuration in which no API server starts, which saves time.
func noBoot(more ...fault.Name) sandbox.Config { return with(append(more, fault.APIDown)...) }

func with(faults ...fault.Name) sandbox.Config {
	config := sandbox.Config{Faults: &fault.Set{}}
	for _, name := range faults {
		config.Faults.Add(name, 0)
	}
	return config
}

// A world is a sandbox and a working directory.
type world struct {
	testing.TB
	*sandbox.Sandbox
	ctx  context.Context
	work string
}

func newWorld(ctx context.Context, tb testing.TB, config sandbox.Config) *world {
	config.Tools, config.Dir, config.Notices = toolCache, tb.TempDir(), os.Stderr
	config.Path = append(config.Path, program(""))
	s, err := sandbox.Start(context.WithoutCancel(ctx), config)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Close)
	s.Env = s.Env.Without(func(name string) bool {
		return strings.HasPrefix(name, "KOPS") || strings.HasPrefix(name, "KUBE") || strings.HasPrefix(name, "JOB_") ||
			slices.Contains([]string{"ARTIFACTS", "BUILD_ID", "PROW_JOB_ID", "PULL_NUMBER"}, name)
	}).With("JOB_NAME=" + jobName)
	return &world{TB: tb, Sandbox: s, ctx: ctx, work: tb.TempDir()}
}

func (w *world) setenv(entries ...string) { w.Env = w.Env.With(entries...) }

func (w *world) home(parts ...string) string {
	return filepath.Join(append([]string{w.Env.Get("HOME")}, parts...)...)
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// reached returns when a cluster last reached a stage, or the zero time.
func (w *world) reached(stage machines.Stage) (at time.Time) {
	for _, event := range w.Events() {
		if event.Stage == stage {
			at = event.At
		}
	}
	return at
}
