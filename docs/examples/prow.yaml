periodics:
- name: e2e-kops-aws-example
  interval: 24h
  decorate: true
  decoration_config: {timeout: 90m, grace_period: 15m}
  spec:
    containers:
    - image: buildpack-deps:trixie-curl   # Add your account's credentials here.
      env:
      - {name: KOPS_DNS_DOMAIN, value: tests.example.com}
      command: [bash, -ec]
      args:
      - |
        curl -fsSLO --retry 5 https://github.com/kubetest2kops/kubetest2-kops/releases/download/v0.1.0/install.sh
        sh install.sh /usr/local/bin
        exec kubetest2 kops -v 2 --up --down --cloud-provider=aws \
          --create-args="--networking=cilium --dns=public" \
          --kops-version-marker=https://storage.googleapis.com/k8s-staging-kops/kops/releases/markers/master/latest-ci-updown-green.txt \
          --kubernetes-version=https://dl.k8s.io/release/stable.txt \
          --test=kops -- --test-package-marker=stable.txt --parallel=25

- name: e2e-kops-aws-janitor
  interval: 4h
  decorate: true
  decoration_config: {timeout: 2h}
  spec:
    containers:
    - image: buildpack-deps:trixie-curl   # Add your account's credentials here.
      command: [bash, -ec]
      args:
      - |
        curl -fsSLO --retry 5 https://github.com/kubetest2kops/kubetest2-kops/releases/download/v0.1.0/install.sh
        sh install.sh /usr/local/bin
        exec kops-e2e janitor --yes --account=123456789012
