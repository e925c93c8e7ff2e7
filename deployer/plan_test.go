package deployer

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubetest2kops/kubetest2-kops/internal/plan/plantest"
	"github.com/kubetest2kops/kubetest2-kops/internal/run"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const (
	versionFlags = " --kops-version=1.36.2 --kubernetes-version=v1.34.1 "
	upOnAWS      = " --up --cloud-provider=aws" + versionFlags
	periodic     = "JOB_NAME=e2e-kops-x JOB_TYPE=periodic BUILD_ID=1953128150231945216 PROW_JOB_ID=9ebce868-6640 --up --down "
	pull         = "JOB_NAME=pull-kops-x JOB_TYPE=presubmit PULL_NUMBER=42 PULL_PULL_SHA=c0ffee BUILD_ID=1953128150231945216 PROW_JOB_ID=9ebce868 GOPATH=/go --build --up --down "
)

func TestTheJobInTheManualIsAnUpgrade(t *testing.T) {
	page, err := os.ReadFile("../docs/upgrade.md")
	if err != nil {
		t.Fatal(err)
	}
	_, block, _ := strings.Cut(string(page), "```sh\nkubetest2 kops ")
	line, _, _ := strings.Cut(block, "```")
	in, parseErr := plantest.Parse(line)
	s, err := run.Preview(in)
	if err := errors.Join(parseErr, err); err != nil || !s.Plan.Upgrade.ChangesKops || s.Plan.UpgradeKubernetesVersion == "" {
		t.Errorf("%v, or no upgrade of both sides, in %s", err, line)
	}
}

func TestGoldenPlans(t *testing.T) {
	for name, line := range map[string]string{
		"aws-periodic": periodic + `--cloud-provider=aws --kops-version-marker=https://example/latest.txt --kubernetes-version=https://dl.k8s.io/release/stable.txt ` +
			`--create-args="--image='owner/name-arm64' --set=cluster.spec.externalDNS.provider=external-dns" -- --test-package-marker=stable.txt`,
		"aws-2022": "KOPS_STATE_STORE=s3://shared KOPS_DNS_DOMAIN=old.example " + periodic + `--cloud-provider=aws --kubernetes-version=gs://kubernetes-release/release/stable-1.25.txt ` +
			`--kops-version-marker=https://storage.googleapis.com/kops-ci/markers/release-1.25/latest-ci.txt --kubernetes-feature-gates=A ` +
			`--create-args "--master-size t3.large --override=spec.x=y --discovery-store=s3://shared/discovery" -- --test-package-bucket=k8s-release-dev --test-package-dir=ci`,
		"aws-own-choices": "KOPS_DISCOVERY_STORE= " + periodic + upOnAWS + `--admin-access=192.0.2.0/24 --control-plane-size=3 --node-instance-group-overrides=spec.a=b,c ` +
			`--create-args="--zones eu-west-1a --master-volume-size=9 --node-count=2 --dns none --cloud-labels=team=a,group=b"`,
		"aws-template":          periodic + upOnAWS + "--template-path=/t.tmpl --control-plane-instance-group-overrides=spec.a=b",
		"aws-terraform":         periodic + upOnAWS + "--terraform-version=1.5.5 --publish-version-marker=gs://kops-ci/bin/latest-ci-green.txt",
		"aws-presubmit":         pull + "--cloud-provider=aws --kubernetes-version=1.34 --kops-binary-path=/go/src/k8s.io/kops/.build/dist/linux/amd64/kops --create-args=--channel=stable",
		"gce-periodic":          periodic + "--cloud-provider=gce" + versionFlags + "--create-args=--image=ubuntu-arm64",
		"gce-own-project":       periodic + "--cloud-provider=gce --gcp-project=mine --ssh-private-key=~/key" + versionFlags + "--create-args=--networking=cilium",
		"gce-kubernetes":        pull + "--cloud-provider=gce --build-kubernetes=true --target-build-arch=linux/arm64 --kops-version-marker=https://example/latest.txt -- --use-built-binaries",
		"azure":                 "KUBE_SSH_USER=ubuntu " + periodic + "--cloud-provider=azure --env KOPS_FEATURE_FLAGS=Azure,B" + versionFlags,
		"digitalocean":          periodic + "--cloud-provider=aws --cloud-provider=digitalocean --cluster-name=do.k8s.local --template-path= --validation-wait=" + versionFlags,
		"aws-upgrade":           pull + "--cloud-provider=aws --kops-version=v1.35.2 --kubernetes-version=v1.34.10 --upgrade-kubernetes-version=v1.36.3",
		"upgrade-only-tuned":    "--cluster-name=a.k8s.local --upgrade-kubernetes-version=https://dl.k8s.io/release/stable.txt --rolling-update-args='--node-interval 1s'",
		"upgrade-only-old-kops": "--cluster-name=a.k8s.local --kops-version=1.31.0 --upgrade-kops-version=1.30.4",
		"laptop-down-only":      "--down --cluster-name= --max-nodes-to-dump=3",
	} {
		in, parseErr := plantest.Parse(line)
		s, err := run.Preview(in)
		if err := errors.Join(parseErr, err); err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		var got strings.Builder
		Describe(&got, s, []Verb{Build, Up, Upgrade, Down(noDumpLimit)})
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
