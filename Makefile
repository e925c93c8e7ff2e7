# Go embeds the version in our programs. kubetest2's programs need theirs set with -X.
KUBETEST2 = $(shell go list -m -f '{{.Version}}' sigs.k8s.io/kubetest2)
LDFLAGS = -s -w $(foreach package,app/shim testers/exec,-X sigs.k8s.io/kubetest2/pkg/$(package).GitTag=$(KUBETEST2))
BUILD = -buildvcs=auto -ldflags '$(LDFLAGS)'
PROGRAMS := ./cmd/... sigs.k8s.io/kubetest2 sigs.k8s.io/kubetest2/kubetest2-tester-exec

# The sandbox builds its tools without cgo too, so they share compiled packages with the product.
export CGO_ENABLED := 0
export AWS_EC2_METADATA_DISABLED := true

# CLOUD selects the Prow job that demo, conformance and recording run.
CLOUD ?= aws
JOB_NAME.aws := e2e-kops-aws-external-dns
JOB_NAME.gce := e2e-kops-gce-cni-cilium
JOB_NAME.azure := e2e-kops-azure-cni-cilium
JOB_NAME.digitalocean := e2e-kops-do-dns-none
ARGS.aws := --create-args="--image='099720109477/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-arm64-server-20260714' --channel=alpha --networking=cilium --set=cluster.spec.externalDNS.provider=external-dns --dns=public"
ARGS.gce := --admin-access=0.0.0.0/0 \
	--create-args="--image='ubuntu-os-cloud/ubuntu-2404-noble-amd64-v20260807' --channel=alpha --networking=cilium --gce-service-account=default"
ARGS.azure := --env=KOPS_STATE_STORE=azureblob://demo/state --env=KOPS_FEATURE_FLAGS=Azure \
	--create-args="--image='Canonical:ubuntu-24_04-lts:server:24.04.202606060' --channel=alpha --networking=cilium"
ARGS.digitalocean := --env=KOPS_STATE_STORE=do://demo --env=S3_ENDPOINT=https://sfo3.digitaloceanspaces.com \
	--create-args="--channel=alpha --networking=cilium --control-plane-count=1 --node-count=4 --dns=none --api-loadbalancer-type=public"
JOB = kubetest2 kops -v 2 --up --down --cloud-provider=$(CLOUD) $(or $(ARGS.$(CLOUD)),$(error CLOUD is "$(CLOUD)": give aws or gce or azure or digitalocean)) \
	--kops-version-marker=https://storage.googleapis.com/k8s-staging-kops/kops/releases/markers/master/latest-ci-updown-green.txt \
	--kubernetes-version=https://dl.k8s.io/release/stable.txt \
	--test=kops -- --test-args="-test.timeout=60m" --test-package-marker=stable.txt --parallel=25
SANDBOX := JOB_NAME=$(JOB_NAME.$(CLOUD)) bin/kops-sandbox --strict

# Scenarios spend much of their time waiting, so more run at once than there are cores.
SCENARIOS := KOPS_SANDBOX_REQUIRED=true go test -count=1 -parallel=5
SEEDS ?= 100
FIRST_SEED ?= 0
RELEASES := c7c168eef6dedb233471269a5f47cbb80db85efe bc7597b5c7857981e4e10e43857ff2375ee03206
FUZZTIME ?= 2m
VERSION = $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

.PHONY: build install dist tools demo conformance test test-unit race lint fuzz bench bench-crowd bench-parts soak test-long seeds compat recording capture

build:
	go build $(BUILD) -o bin/ $(PROGRAMS)

install:
	go install $(BUILD) $(PROGRAMS)

dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		name=kubetest2-kops-$(VERSION)-$${platform%/*}-$${platform#*/}; \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} go build -trimpath $(BUILD) -o dist/$$name/ $(PROGRAMS); \
		cp -R CHANGELOG.md LICENSE README.md docs dist/$$name; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done
	hack/checksums $(VERSION) dist

tools:
	@go run ./hack/testtools >/dev/null

demo: build
	$(SANDBOX) -- $(JOB)

conformance: build
	$(SANDBOX) --conformance --real-nodes -- $(JOB) --parallel=12 --focus-regex='\[Conformance\]' \
		--skip-regex="$$(grep '^[^#]' hack/conformance.txt | paste -sd'|')"

test: tools
	$(SCENARIOS) -timeout=60m ./...

# The tests that need no sandbox.
test-unit:
	go test -short ./...

race: tools
	CGO_ENABLED=1 $(SCENARIOS) -timeout=120m -race ./...

lint:
	go vet ./...
	linters=$$(go run ./hack/testtools) && "$$linters/actionlint" docs/examples/github-actions.yaml .github/workflows/*.yaml && "$$linters/golangci-lint" run

# By default Go spends up to a minute shrinking each new input, and tries no other meanwhile.
# Go 1.26 sometimes reports the end of -fuzztime as a failure, with no failing input. Only that failure is retried.
fuzz:
	log=$$(mktemp) && trap 'rm "$$log"' EXIT; \
	fuzz() { go test "$$(dirname "$$file")" -run='^$$' -fuzz="^$$name\$$" -fuzztime=$(FUZZTIME) -fuzzminimizetime=1s | tee "$$log"; grep -q '^ok' "$$log"; }; \
	grep -rHo '^func Fuzz[A-Za-z]*' --include='*_test.go' . | while IFS=': ' read -r file _ name; do \
		fuzz || { grep -qx '    context deadline exceeded' "$$log" && fuzz; } || exit 1; \
	done

# Set UPSTREAM to the path of upstream's kubetest2-kops to benchmark it too.
bench: tools
	$(SCENARIOS) ./test -run='^$$' -bench='BenchmarkJob|Upgrade|RedComesEarly|SlowTermination|ScaleOfGCESweep' -benchtime=1x -timeout=60m -upstream='$(UPSTREAM)'

bench-crowd: tools
	$(SCENARIOS) ./test -run='^$$' -bench='Commands|Crowd' -benchtime=1x -timeout=120m

bench-parts: tools
	$(SCENARIOS) -p=1 ./test ./pkg/... ./internal/redact ./internal/kopse2e -run='^$$' -bench='Large|Scale|Masking' -benchtime=1x -timeout=60m

soak: test-long compat seeds
	$(SCENARIOS) ./test -run=TestReplay -timeout=0 -v -replay=all

test-long:
	@go run ./hack/testtools -long >/dev/null
	$(SCENARIOS) -timeout=120m ./test -long

# Many seeds wait for a time limit, so still more run at once.
seeds: tools
	$(SCENARIOS) -parallel=7 ./test -run='TestSoak$$' -timeout=0 -v -first-seed=$(FIRST_SEED) -seeds=$(SEEDS)

compat: tools $(RELEASES:%=bin/released/%)
	$(SCENARIOS) -timeout=60m ./test -run=OfARelease -v -released='$(CURDIR)/bin/released'

# This needs the Git history. The directory appears only when its programs are whole, so Make can keep it.
bin/released/%:
	mkdir -p $(@D)
	source=$$(mktemp -d) && trap 'rm -r "$$source"' EXIT && git archive $* | tar -x -C "$$source" && \
		go build -C "$$source" -ldflags='-s -w' -o '$(CURDIR)/$@.part/' ./cmd/kubetest2-kops ./cmd/kops-e2e
	mv $@.part $@

recording: build
	go run ./hack/record docs/images/demo env $(SANDBOX) -- $(subst -v 2,,$(JOB))

# PARTS may name some of programs, job, nodes and e2e.
capture: build
	hack/capture/run $(PARTS)
