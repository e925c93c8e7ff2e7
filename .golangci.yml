version: "2"
run:
  build-tags: [sandboxsuite]
linters:
  enable: [bodyclose, depguard, errorlint, forbidigo, gochecknoinits, misspell, nilerr, noctx, revive, unconvert, unparam]
  settings:
    depguard:
      rules:
        # Programs run through internal/proc, which stops them and redacts their output.
        subprocesses:
          files: ["!$test", "!**/internal/proc/*", "!**/internal/sandbox/isolate/*"]
          deny: [{pkg: os/exec, desc: use internal/proc}]
        product:
          files: ["!$test", "!**/internal/sandbox/**", "!**/cmd/kops-sandbox/*", "!**/hack/**"]
          deny:
            - {pkg: github.com/kubetest2kops/kubetest2-kops/internal/sandbox, desc: the product never knows that it is in the sandbox}
            - {pkg: k8s.io/kops, desc: "kops is the thing under test, and is only ever run"}
        # A layer imports only from itself and the layers below it. docs/architecture.md draws them.
        layer-verbs:
          files: ["!$test", "**/deployer/**"]
          deny: [
            &driver {pkg: github.com/kubetest2kops/kubetest2-kops/internal/driver, desc: it is a higher layer},
            &kopse2e {pkg: github.com/kubetest2kops/kubetest2-kops/internal/kopse2e, desc: it is a higher layer},
            &tester {pkg: github.com/kubetest2kops/kubetest2-kops/tester, desc: it is a higher layer}]
        layer-actions:
          files: ["!$test", "**/internal/find/**", "**/internal/remove/**", "**/internal/kubeconfig/**", "**/internal/terraform/**", "**/internal/inventory/**"]
          deny: [*driver, *kopse2e, *tester,
            &deployer {pkg: github.com/kubetest2kops/kubetest2-kops/deployer, desc: it is a higher layer}]
        layer-reports:
          files: ["!$test", "**/internal/report/**", "**/internal/compare/**", "**/internal/progress/**"]
          deny: [*driver, *kopse2e, *tester, *deployer,
            &find {pkg: github.com/kubetest2kops/kubetest2-kops/internal/find, desc: it is a higher layer},
            &remove {pkg: github.com/kubetest2kops/kubetest2-kops/internal/remove, desc: it is a higher layer},
            &kubeconfig {pkg: github.com/kubetest2kops/kubetest2-kops/internal/kubeconfig, desc: it is a higher layer},
            &terraform {pkg: github.com/kubetest2kops/kubetest2-kops/internal/terraform, desc: it is a higher layer},
            &inventory {pkg: github.com/kubetest2kops/kubetest2-kops/internal/inventory, desc: it is a higher layer}]
        layer-run:
          files: ["!$test", "**/internal/run/**", "**/internal/plan/**", "**/internal/record/**", "**/internal/boskos/**", "**/internal/target/**", "**/internal/testflags/**"]
          deny: [*driver, *kopse2e, *tester, *deployer, *find, *remove, *kubeconfig, *terraform, *inventory,
            &report {pkg: github.com/kubetest2kops/kubetest2-kops/internal/report, desc: it is a higher layer},
            &compare {pkg: github.com/kubetest2kops/kubetest2-kops/internal/compare, desc: it is a higher layer},
            &progress {pkg: github.com/kubetest2kops/kubetest2-kops/internal/progress, desc: it is a higher layer}]
        layer-clouds:
          files: ["!$test", "**/internal/cloud/**"]
          deny: [*driver, *kopse2e, *tester, *deployer, *find, *remove, *kubeconfig, *terraform, *inventory, *report, *compare, *progress,
            &run {pkg: github.com/kubetest2kops/kubetest2-kops/internal/run$, desc: it is a higher layer},
            &plan {pkg: github.com/kubetest2kops/kubetest2-kops/internal/plan, desc: it is a higher layer},
            &record {pkg: github.com/kubetest2kops/kubetest2-kops/internal/record, desc: it is a higher layer},
            &boskos {pkg: github.com/kubetest2kops/kubetest2-kops/internal/boskos, desc: it is a higher layer},
            &target {pkg: github.com/kubetest2kops/kubetest2-kops/internal/target, desc: it is a higher layer},
            &testflags {pkg: github.com/kubetest2kops/kubetest2-kops/internal/testflags, desc: it is a higher layer}]
        layer-cluster:
          files: ["!$test", "**/internal/owner/**", "**/internal/sweep/**", "**/internal/ready/**", "**/internal/dump/**", "**/internal/login/**", "**/internal/roll/**", "**/internal/monitor/**", "**/internal/migrate/**", "**/internal/kube/**"]
          deny: [*driver, *kopse2e, *tester, *deployer, *find, *remove, *kubeconfig, *terraform, *inventory, *report, *compare, *progress, *run, *plan, *record, *boskos, *target, *testflags,
            &cloud {pkg: github.com/kubetest2kops/kubetest2-kops/internal/cloud, desc: it is a higher layer}]
        layer-libraries:
          files: ["!$test", "**/pkg/**"]
          deny: [*driver, *kopse2e, *tester, *deployer, *find, *remove, *kubeconfig, *terraform, *inventory, *report, *compare, *progress, *run, *plan, *record, *boskos, *target, *testflags, *cloud,
            &owner {pkg: github.com/kubetest2kops/kubetest2-kops/internal/owner, desc: it is a higher layer},
            &sweep {pkg: github.com/kubetest2kops/kubetest2-kops/internal/sweep, desc: it is a higher layer},
            &ready {pkg: github.com/kubetest2kops/kubetest2-kops/internal/ready, desc: it is a higher layer},
            &dump {pkg: github.com/kubetest2kops/kubetest2-kops/internal/dump, desc: it is a higher layer},
            &login {pkg: github.com/kubetest2kops/kubetest2-kops/internal/login, desc: it is a higher layer},
            &roll {pkg: github.com/kubetest2kops/kubetest2-kops/internal/roll, desc: it is a higher layer},
            &monitor {pkg: github.com/kubetest2kops/kubetest2-kops/internal/monitor, desc: it is a higher layer},
            &migrate {pkg: github.com/kubetest2kops/kubetest2-kops/internal/migrate, desc: it is a higher layer},
            &kube {pkg: github.com/kubetest2kops/kubetest2-kops/internal/kube, desc: it is a higher layer}]
        layer-output:
          files: ["!$test", "**/internal/step/**", "**/internal/artifacts/**", "**/internal/runfiles/**", "**/internal/events/**", "**/internal/testresults/**", "**/internal/timeline/**", "**/internal/failure/**"]
          deny: [*driver, *kopse2e, *tester, *deployer, *find, *remove, *kubeconfig, *terraform, *inventory, *report, *compare, *progress, *run, *plan, *record, *boskos, *target, *testflags, *cloud, *owner, *sweep, *ready, *dump, *login, *roll, *monitor, *migrate, *kube,
            &pkg {pkg: github.com/kubetest2kops/kubetest2-kops/pkg, desc: it is a higher layer}]
        layer-basics:
          files: ["!$test", "**/internal/buildinfo/**", "**/internal/environ/**", "**/internal/fetch/**", "**/internal/flagx/**", "**/internal/logs/**", "**/internal/parallel/**", "**/internal/poll/**", "**/internal/proc/**", "**/internal/prow/**", "**/internal/redact/**", "**/internal/safefile/**", "**/internal/script/**", "**/internal/shell/**", "**/internal/wording/**"]
          deny: [*driver, *kopse2e, *tester, *deployer, *find, *remove, *kubeconfig, *terraform, *inventory, *report, *compare, *progress, *run, *plan, *record, *boskos, *target, *testflags, *cloud, *owner, *sweep, *ready, *dump, *login, *roll, *monitor, *migrate, *kube, *pkg,
            &step {pkg: github.com/kubetest2kops/kubetest2-kops/internal/step, desc: it is a higher layer},
            &artifacts {pkg: github.com/kubetest2kops/kubetest2-kops/internal/artifacts, desc: it is a higher layer},
            &runfiles {pkg: github.com/kubetest2kops/kubetest2-kops/internal/runfiles, desc: it is a higher layer},
            &events {pkg: github.com/kubetest2kops/kubetest2-kops/internal/events, desc: it is a higher layer},
            &testresults {pkg: github.com/kubetest2kops/kubetest2-kops/internal/testresults, desc: it is a higher layer},
            &timeline {pkg: github.com/kubetest2kops/kubetest2-kops/internal/timeline, desc: it is a higher layer},
            &failure {pkg: github.com/kubetest2kops/kubetest2-kops/internal/failure, desc: it is a higher layer}]
        cloud-sdks:
          files: ["!$test", "!**/internal/cloud/**", "!**/internal/sandbox/**"]
          deny:
            - {pkg: github.com/aws, desc: ask the cloud for a capability}
            - {pkg: github.com/Azure, desc: ask the cloud for a capability}
            - {pkg: github.com/digitalocean, desc: ask the cloud for a capability}
            - {pkg: google.golang.org/api, desc: ask the cloud for a capability}
            - {pkg: github.com/kubetest2kops/kubetest2-kops/internal/cloud/aws, desc: ask the cloud for a capability}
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
