version: "2"
run:
  build-tags: [sandboxsuite]
linters:
  enable: [bodyclose, depguard, errorlint, forbidigo, gochecknoinits, misspell, nilerr, noctx, revive, unconvert, unparam]
  settings:
    depguard:
      rules:
        # Programs run through internal/util/proc, which stops them and redacts their output.
        subprocesses:
          files: ["!$test", "!**/internal/util/proc/*", "!**/internal/sandbox/isolate/*"]
          deny: [{pkg: os/exec, desc: use internal/util/proc}]
        product:
          files: ["!$test", "!**/internal/sandbox/**", "!**/cmd/kops-sandbox/*", "!**/hack/**"]
          deny:
            - {pkg: github.com/kubetest2kops/kubetest2-kops/internal/sandbox, desc: the product never knows that it is in the sandbox}
            - {pkg: k8s.io/kops, desc: "kops is the thing under test, and is only ever run"}
        # A layer imports only from itself and the layers below it. docs/architecture.md draws them.
        layer-cli:
          files: ["!$test", "**/internal/cli/**"]
          deny: [
            &deployer {pkg: github.com/kubetest2kops/kubetest2-kops/deployer, desc: it is a higher layer},
            &tester {pkg: github.com/kubetest2kops/kubetest2-kops/tester, desc: it is a higher layer},
            &ready {pkg: github.com/kubetest2kops/kubetest2-kops/pkg/ready, desc: it is a higher layer},
            &sweep {pkg: github.com/kubetest2kops/kubetest2-kops/pkg/sweep, desc: it is a higher layer}]
        layer-verb:
          files: ["!$test", "**/internal/verb/**"]
          deny: [*deployer, *tester, *ready, *sweep,
            &cli {pkg: github.com/kubetest2kops/kubetest2-kops/internal/cli, desc: it is a higher layer}]
        layer-report:
          files: ["!$test", "**/internal/report/**"]
          deny: [*deployer, *tester, *ready, *sweep, *cli,
            &verb {pkg: github.com/kubetest2kops/kubetest2-kops/internal/verb, desc: it is a higher layer}]
        layer-run:
          files: ["!$test", "**/internal/run/**"]
          deny: [*deployer, *tester, *ready, *sweep, *cli, *verb,
            &report {pkg: github.com/kubetest2kops/kubetest2-kops/internal/report, desc: it is a higher layer}]
        layer-cloud:
          files: ["!$test", "**/internal/cloud/**"]
          deny: [*deployer, *tester, *ready, *sweep, *cli, *verb, *report,
            &run {pkg: github.com/kubetest2kops/kubetest2-kops/internal/run, desc: it is a higher layer}]
        layer-cluster:
          files: ["!$test", "**/internal/cluster/**"]
          deny: [*deployer, *tester, *ready, *sweep, *cli, *verb, *report, *run,
            &cloud {pkg: github.com/kubetest2kops/kubetest2-kops/internal/cloud, desc: it is a higher layer}]
        layer-libraries:
          files: ["!$test", "**/pkg/kops/*", "**/pkg/release/*", "**/pkg/diagnose/*"]
          deny: [*deployer, *tester, *ready, *sweep, *cli, *verb, *report, *run, *cloud,
            &cluster {pkg: github.com/kubetest2kops/kubetest2-kops/internal/cluster, desc: it is a higher layer}]
        layer-step:
          files: ["!$test", "**/internal/step/*"]
          deny: [*deployer, *tester, *ready, *sweep, *cli, *verb, *report, *run, *cloud, *cluster,
            &libraries {pkg: github.com/kubetest2kops/kubetest2-kops/pkg, desc: it is a higher layer}]
        layer-parse:
          files: ["!$test", "**/internal/parse/**"]
          deny: [*deployer, *tester, *ready, *sweep, *cli, *verb, *report, *run, *cloud, *cluster, *libraries,
            &step {pkg: github.com/kubetest2kops/kubetest2-kops/internal/step, desc: it is a higher layer}]
        layer-failure:
          files: ["!$test", "**/internal/failure/*"]
          deny: [*deployer, *tester, *ready, *sweep, *cli, *verb, *report, *run, *cloud, *cluster, *libraries, *step,
            &parse {pkg: github.com/kubetest2kops/kubetest2-kops/internal/parse, desc: it is a higher layer}]
        layer-util:
          files: ["!$test", "**/internal/util/**"]
          deny: [*deployer, *tester, *ready, *sweep, *cli, *verb, *report, *run, *cloud, *cluster, *libraries, *step, *parse,
            &failure {pkg: github.com/kubetest2kops/kubetest2-kops/internal/failure, desc: it is a higher layer}]
        cloud-sdks:
          files: ["!$test", "!**/internal/cloud/**", "!**/internal/sandbox/**", "!**/pkg/ready/*", "!**/pkg/sweep/*"]
          list-mode: lax
          allow: [github.com/kubetest2kops/kubetest2-kops/internal/cloud/providers, github.com/kubetest2kops/kubetest2-kops/internal/cloud/gcs]
          deny:
            - {pkg: github.com/aws, desc: ask the cloud for a capability}
            - {pkg: google.golang.org/api, desc: ask the cloud for a capability}
            - {pkg: github.com/kubetest2kops/kubetest2-kops/internal/cloud/, desc: ask the cloud for a capability}
    forbidigo:
      forbid: [{pattern: '^(panic|os\.Exit|klog\.(Fatal|Exit).*)$', msg: return an error}]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: '(^|/)main(_test)?\.go$', linters: [forbidigo]}
      # Ginkgo is meant to be dot-imported.
      - {path: suite_test\.go$, text: dot-imports}
      # Its temporary file is gone once the rename has worked.
      - {linters: [errcheck], text: 'file\.Cleanup'}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/kubetest2kops/kubetest2-kops]
issues:
  max-same-issues: 0
  max-issues-per-linter: 0
