package deployer

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/kubetest2kops/kubetest2-kops/internal/flagx"
	"github.com/kubetest2kops/kubetest2-kops/internal/record"
	"github.com/kubetest2kops/kubetest2-kops/internal/shell"
	"github.com/kubetest2kops/kubetest2-kops/internal/testflags"
	"github.com/kubetest2kops/kubetest2-kops/pkg/kops"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// planOf plans a line of variables and flags.
func planOf(line string) (*plan, error) {
	words, err := shell.Split(line)
	if err != nil {
		return nil, err
	}
	in := invocation{
		options: defaultOptions(), env: []string{"HOME=/home/me", "USER=me"}, artifacts: "/logs/artifacts", runDir: "/run",
		now: time.Date(2026, 8, 1, 12, 0, 0, 0, time.UTC), nonce: "abcdef",
	}
	for ; !strings.HasPrefix(words[0], "-"); words = words[1:] {
		in.env = append(in.env, words[0])
	}
	if i := slices.Index(words, "--"); i >= 0 {
		if in.tests, err = testflags.Parse(words[i+1:]); err != nil {
			return nil, err
		}
		words = words[:i]
	}
	flags, _ := flagx.New(&in.options)
	flags.BoolVar(&in.build, "build", false, "")
	flags.BoolVar(&in.up, "up", false, "")
	flags.BoolVar(&in.down, "down", false, "")
	if err := flagx.Parse(flags, words); err != nil {
		return nil, err
	}
	return newPlan(in, record.Record{})
}

const (
	versions = " --kops-version=1.36.2 --kubernetes-version=v1.34.1 "
	upOnAWS  = " --up --cloud-provider=aws" + versions
	periodic = "JOB_NAME=e2e-kops-x JOB_TYPE=periodic BUILD_ID=1953128150231945216 PROW_JOB_ID=9ebce868-6640 --up --down "
	pull     = "JOB_NAME=pull-kops-x JOB_TYPE=presubmit PULL_NUMBER=42 PULL_PULL_SHA=c0ffee BUILD_ID=1953128150231945216 PROW_JOB_ID=9ebce868 GOPATH=/go --build --up --down "
)

func TestGoldenPlans(t *testing.T) {
	for name, line := range map[string]string{
		"aws-periodic": periodic + `--cloud-provider=aws --kops-version-marker=https://example/latest.txt --kubernetes-version=https://dl.k8s.io/release/stable.txt ` +
			`--create-args="--image='owner/name-arm64' --set=cluster.spec.externalDNS.provider=external-dns" -- --test-package-marker=stable.txt`,
		"aws-2022": "KOPS_STATE_STORE=s3://shared KOPS_DNS_DOMAIN=old.example " + periodic + `--cloud-provider=aws --kubernetes-version=gs://kubernetes-release/release/stable-1.25.txt ` +
			`--kops-version-marker=https://storage.googleapis.com/kops-ci/markers/release-1.25/latest-ci.txt --kubernetes-feature-gates=A ` +
			`--create-args "--master-size t3.large --override=spec.x=y --discovery-store=s3://shared/discovery" -- --test-package-bucket=k8s-release-dev --test-package-dir=ci`,
		"aws-own-choices": "KOPS_DISCOVERY_STORE= " + periodic + upOnAWS + `--admin-access=192.0.2.0/24 --control-plane-size=3 --node-instance-group-overrides=spec.a=b,c ` +
			`--create-args="--zones eu-west-1a --master-volume-size=9 --node-count=2 --dns none --cloud-labels=team=a,group=b"`,
		"aws-template":     periodic + upOnAWS + "--template-path=/t.tmpl --control-plane-instance-group-overrides=spec.a=b",
		"aws-terraform":    periodic + upOnAWS + "--terraform-version=1.5.5 --publish-version-marker=gs://kops-ci/bin/latest-ci-green.txt",
		"aws-presubmit":    pull + "--cloud-provider=aws --kubernetes-version=1.34 --kops-binary-path=/go/src/k8s.io/kops/.build/dist/linux/amd64/kops --create-args=--channel=stable",
		"gce-periodic":     periodic + "--cloud-provider=gce" + versions + "--create-args=--image=ubuntu-arm64",
		"gce-own-project":  periodic + "--cloud-provider=gce --gcp-project=mine --ssh-private-key=~/key" + versions + "--create-args=--networking=cilium",
		"gce-kubernetes":   pull + "--cloud-provider=gce --build-kubernetes=true --target-build-arch=linux/arm64 --kops-version-marker=https://example/latest.txt -- --use-built-binaries",
		"azure":            "KUBE_SSH_USER=ubuntu " + periodic + "--cloud-provider=azure --env KOPS_FEATURE_FLAGS=Azure,B" + versions,
		"digitalocean":     periodic + "--cloud-provider=aws --cloud-provider=digitalocean --cluster-name=do.k8s.local --template-path= --validation-wait=" + versions,
		"laptop-down-only": "--down --cluster-name= --max-nodes-to-dump=3",
	} {
		p, err := planOf(line)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		var got strings.Builder
		p.describe(&got)
		path := filepath.Join("testdata", name+".plan")
		if *update {
			_ = os.WriteFile(path, []byte(got.String()), 0o644)
		}
		want, _ := os.ReadFile(path)
		if diff := cmp.Diff(string(want), got.String()); diff != "" {
			t.Errorf("%s (go test ./deployer -update rewrites it):\n%s", name, diff)
		}
	}
}

func TestAllProblemsAreReportedTogether(t *testing.T) {
	_, err := planOf(`KUBECONFIG=/logs/artifacts/config --up --cloud-provider=awz --admin-access=everyone --env=oops --kops-version=new --kops-binary-path=/k ` +
		`--cluster-name=../x --skip-gates=dsn --stage-location=/tmp --validation-count=-1 --create-args="--zones= --cloud-labels=kubetest2-kops-run=x"`)
	for _, want := range []string{
		"KUBECONFIG", "--cloud-provider", "--admin-access", "--env", "--kops-version:", "only one of", "--cluster-name", "--skip-gates",
		"--stage-location", "--validation-count", "--kubernetes-version", "--zones is empty", "cloud label",
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s is not in %v", want, err)
		}
	}
	if _, err := planOf("--kubernets-version=1"); err == nil || !strings.Contains(err.Error(), "did you mean --kubernetes-version?") {
		t.Errorf("got %v", err)
	}
}

func TestNamesAreValidAndDistinct(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		job, cloud := rapid.StringMatching(`[a-zA-Z0-9_./-]{1,120}`).Draw(t, "job"), rapid.SampledFrom([]string{"aws", "azure", "digitalocean", "gce"}).Draw(t, "cloud")
		var names []string
		for _, end := range []string{"a", "b"} {
			p, err := planOf("JOB_NAME=" + job + end + " --down --cloud-provider=" + cloud)
			if err != nil || longestLabel(p.name) > maxDNSLabel {
				t.Fatalf("got %v, %v", p.name, err)
			}
			names = append(names, p.name)
		}
		// Upstream's valid names are kept, though it cuts them with no hash.
		if names[0] == names[1] && cloud != "gce" && len(job) < maxJobInName {
			t.Fatalf("two jobs share %s", names[0])
		}
	})
}

func TestVariables(t *testing.T) {
	p, _ := planOf("KOPS_FEATURE_FLAGS=Old KOPS_ARCH=amd64" + upOnAWS + "--cloud-provider=gce --target-build-arch=linux/arm64 " +
		"--env=KOPS_FEATURE_FLAGS=A,B --env=KOPS_STATE_STORE=gs://mine --env=KUBE_SSH_USER= --env=PATH=/x")
	old, _ := kops.ParseVersion("1.26.0")
	rec := record.Record{StateStore: p.state.URL, SSHUser: "admin", NodeupURL: "https://storage.googleapis.com/b/1.37.0-alpha.2+abc"}
	env := p.variables(rec, old)
	for name, want := range map[string]string{
		"KOPS_FEATURE_FLAGS": "+SpecOverrideFlag,A,B", "KOPS_STATE_STORE": "gs://mine", "KUBE_SSH_USER": "admin", "PATH": "/x",
		"KOPS_ARCH": "amd64", "KOPS_BASE_URL": "gs://b/1.37.0-alpha.2+abc", "KUBECONFIG": "/home/me/.kube/config",
	} {
		if got := env.Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}
