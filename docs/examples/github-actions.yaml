name: e2e
on:
  schedule:
  - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  id-token: write   # The job exchanges its OIDC token for AWS credentials.

# The cluster is named after JOB_NAME, so two runs must not overlap.
concurrency: e2e

jobs:
  e2e:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    env:
      JOB_NAME: github-conformance
      BUILD_ID: ${{ github.run_id }}${{ github.run_attempt }}
      AWS_EC2_METADATA_DISABLED: "true"
    steps:
    - name: Install the deployer
      run: |
        curl -fsSLO --retry 5 https://github.com/kubetest2kops/kubetest2-kops/releases/download/v0.1.0/install.sh
        sh install.sh "$RUNNER_TEMP/bin"
        echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"

    - name: Sign in to AWS
      uses: aws-actions/configure-aws-credentials@v5
      with:
        role-to-assume: ${{ vars.AWS_ROLE_ARN }}
        aws-region: us-east-2
    - name: Create the cluster and test it
      run: |
        exec kubetest2 kops --up --deadline=55m --cluster-ttl=2h --cloud-provider=aws --create-args=--dns=none \
          --kops-version=1.36.2 --kubernetes-version=https://dl.k8s.io/release/stable-1.34.txt \
          --test=kops -- --focus-regex='\[Conformance\]' --skip-regex='\[Serial\]' --parallel=25

    # The first credentials last one hour.
    - name: Sign in to AWS again
      if: always()
      uses: aws-actions/configure-aws-credentials@v5
      with:
        role-to-assume: ${{ vars.AWS_ROLE_ARN }}
        aws-region: us-east-2
        unset-current-credentials: true
    - name: Delete the cluster
      if: always()
      run: |
        exec kubetest2 kops --down --cloud-provider=aws --dump-timeout=2m

    # The upload refuses a name with a colon, such as the directory of an IPv6 machine.
    - run: tar -czf artifacts.tar.gz _artifacts
      if: always()
    - uses: actions/upload-artifact@v5
      if: always()
      with:
        name: artifacts-${{ github.run_attempt }}
        path: artifacts.tar.gz
