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
    forbidigo:
      forbid: [{pattern: '^(panic|os\.Exit|klog\.(Fatal|Exit).*)$', msg: return an error}]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: '(^|/)main(_test)?\.go$', linters: [forbidigo]}
      # Ginkgo's language is meant to be imported so.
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
