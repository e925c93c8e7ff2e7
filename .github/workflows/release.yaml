name: release
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: write   # The job creates the release.

jobs:
  release:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
    - uses: actions/checkout@v5
      with:
        fetch-depth: 0   # Go takes the programs' version from the tag.
        persist-credentials: false
    - uses: actions/setup-go@v6
      with:
        go-version: "1.26"   # go.mod would give the first patch.
        check-latest: true
        cache: false   # A release takes nothing that another workflow could have written.
    - run: make dist VERSION="$GITHUB_REF_NAME"
    - run: go run ./hack/publish dist
      env:
        GITHUB_TOKEN: ${{ github.token }}
