MODULE  := github.com/kubetest2kops/kubetest2-kops
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LDFLAGS := -s -w -X $(MODULE)/internal/buildinfo.version=$(VERSION) -X sigs.k8s.io/kubetest2/pkg/app/shim.GitTag=$(VERSION)
PROGRAMS := ./cmd/... sigs.k8s.io/kubetest2 sigs.k8s.io/kubetest2/kubetest2-tester-exec

# The sandbox builds its tools without cgo too, so they share compiled packages with the product.
export CGO_ENABLED := 0
export AWS_EC2_METADATA_DISABLED := true

# Prow's job e2e-kops-aws-external-dns.
JOB := kubetest2 kops -v 2 --up --down --cloud-provider=aws \
	--create-args="--image='099720109477/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-arm64-server-20260714' --channel=alpha --networking=cilium --set=cluster.spec.externalDNS.provider=external-dns --dns=public" \
	--kops-version-marker=https://storage.googleapis.com/k8s-staging-kops/kops/releases/markers/master/latest-ci-updown-green.txt \
	--kubernetes-version=https://dl.k8s.io/release/stable.txt \
	--test=kops -- --test-args="-test.timeout=60m" --test-package-marker=stable.txt --parallel=25
SANDBOX := JOB_NAME=e2e-kops-aws-external-dns bin/kops-sandbox --strict

.PHONY: build tools demo conformance test

build:
	go build -ldflags '$(LDFLAGS)' -o bin/ $(PROGRAMS)

tools:
	@go run ./hack/testtools >/dev/null

demo: build
	$(SANDBOX) -- $(JOB)

conformance: build
	$(SANDBOX) --conformance -- $(JOB) --parallel=4 --focus-regex='$(shell paste -sd'|' hack/conformance.txt)'

test: tools
	KOPS_SANDBOX_REQUIRED=true go test -timeout=60m ./...
