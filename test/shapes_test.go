package test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox"
	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/tools"
)

var ourTester = []string{"--test=kops", "--", "--test-package-marker=stable.txt"}

func TestALineOf2022(t *testing.T) {
	long(t)
	scenario(t, sandbox.Config{Buckets: []string{"k8s-kops-prow"}, Zones: []string{"test-cncf-aws.k8s.io"}}, func(w *world) {
		w.setenv("KOPS_STATE_STORE=s3://k8s-kops-prow", "KOPS_DNS_DOMAIN=test-cncf-aws.k8s.io")
		w.start("kubetest2", "kops", "-v", "2", "--up", "--down", "--cloud-provider=aws",
			"--create-args=--image='099720109477/ubuntu/images/hvm-ssd/ubuntu-jammy-22.04-arm64-server-20221101.1' --channel=alpha --networking=cilium "+
				"--container-runtime=containerd --override=cluster.spec.externalDNS.provider=external-dns --discovery-store=s3://k8s-kops-prow/discovery",
			"--kops-version-marker=https://storage.googleapis.com/kops-ci/bin/latest-ci-updown-green.txt",
			"--kubernetes-version=https://storage.googleapis.com/k8s-release-dev/ci/latest.txt",
			"--test=kops", "--", "--ginkgo-args=--debug", "--test-args=-test.timeout=60m -num-nodes=0",
			"--test-package-bucket=k8s-release-dev", "--test-package-dir=ci", "--test-package-marker=latest.txt", "--parallel=25",
		).expectPassed("Up Test Down").says(`6 Passed`, `--dns=public`)
		w.matches("the tests' version", w.metadata()["test-package-version-source"], `^pinned`)
	})
}

func TestShapes(t *testing.T) {
	long(t)
	t.Parallel()
	for name, c := range map[string]struct{ args, spec string }{
		"three control planes": {"--master-count=3 --node-count=4 --dns=public", `(?s)(role: Master.*){3}`},
		"private with bastion": {"--topology=private --bastion --networking=calico --node-count=2 --dns=public", `role: Bastion`},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, sandbox.Config{}, func(w *world) {
				w.start(append(small("--up", "--down", "--create-args="+c.args), ourTester...)...).expectPassed("Up Test Down").says(`6 Passed`)
				w.matches("instancegroups.yaml", w.artifact("instancegroups.yaml"), c.spec)
				w.matches("the journals", w.artifact("i-*/journal.log"), `(?s)(Started kubelet.*){3}`)
			})
		})
	}
}

func TestTemplate(t *testing.T) {
	scenario(t, sandbox.Config{}, func(w *world) {
		template := w.write("cluster.tmpl", "%s", must(os.ReadFile("testdata/cluster.yaml.tmpl"))(w))
		w.start(append(small("-v=1", "--up", "--down", "--ssh-user=", "--template-path="+template, "--node-instance-group-overrides=spec.minSize=2,spec.maxSize=2"), ourTester...)...).
			expectPassed("Up Test Down").says(`Will create resources`, `--num-nodes=2`)
		w.matches("cluster.yaml", w.artifact("cluster.yaml"), `made-in: `+region, `kubetest2-kops-run: `)
		w.artifact("i-*/journal.log") // The dump logs in as Debian's user, which kops has to detect.
	})
}

func TestTerraform(t *testing.T) {
	long(t)
	needs(t, func(b *tools.Cache) { b.Terraform = true })
	scenario(t, sandbox.Config{}, func(w *world) {
		w.start(small("--up", "--terraform-version="+tools.TerraformVersion)...).passes()
		w.matches("kubernetes.tf", w.artifact("terraform/kubernetes.tf"), `aws_autoscaling_group`)
		w.artifact("terraform/.terraform.lock.hcl")
		w.start(bareDown...).expectPassed("Up Down")
		w.matches("terraform.log", w.artifact("terraform.log"), `Apply complete! Resources: \d\d added`, `Destroy complete! Resources: \d\d destroyed`)
	})
}

func TestAFailedTerraformDestroyFailsDown(t *testing.T) {
	long(t)
	needs(t, func(b *tools.Cache) { b.Terraform = true })
	scenario(t, sandbox.Config{}, func(w *world) {
		w.start(small("--up", "--terraform-version="+tools.TerraformVersion)...).passes()
		files, err := filepath.Glob(w.home(".local/state/kubetest2-kops/clusters/*/*/kubernetes.tf"))
		if err != nil || len(files) != 1 {
			w.Fatalf("found %q: %v", files, err)
		}
		w.check(os.WriteFile(files[0], []byte("resource {"), 0o600))
		w.start(bareDown...).expectCause("Up !Down", "delete-failed", "Terraform")
		w.expectClean()
	})
}
