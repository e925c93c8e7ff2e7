#!/bin/sh
# Installs the programs of one release of kubetest2-kops where `go install` would, or in the directory that is given.
# `make dist` fills in the version and the archives' checksums, so this file pins what it installs.
set -eu

version='@VERSION@'
checksums='@CHECKSUMS@'
releases=${KOPS_E2E_RELEASES:-https://github.com/kubetest2kops/kubetest2-kops/releases/download}

fail() {
  echo "Error: $*" >&2
  exit 1
}

case $(uname -m) in
x86_64) arch=amd64 ;;
aarch64) arch=arm64 ;;
*) arch=$(uname -m) ;;
esac
name=kubetest2-kops-$version-$(uname -s | tr '[:upper:]' '[:lower:]')-$arch
wanted=$(echo "$checksums" | awk -v archive="$name.tar.gz" '$2 == archive { print $1 }')
[ -n "$wanted" ] || fail "the release has no $name.tar.gz: build it from source, with make install"

dir=${1:-${GOBIN:-}}
if [ -z "$dir" ] && command -v go >/dev/null; then
  dir=$(go env GOBIN)
  GOPATH=$(go env GOPATH)
fi
if [ -z "$dir" ]; then
  GOPATH=${GOPATH:-$HOME/go}
  dir=${GOPATH%%:*}/bin
fi

# On the same file system, mv replaces a program at once, even while it runs.
mkdir -p "$dir"
scratch=$(mktemp -d "$dir/.kubetest2-kops.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM

url=$releases/$version/$name.tar.gz
# curl's own retries leave out a connection that breaks.
for pause in 1 2 4 8 none; do
  curl --fail --silent --show-error --location --connect-timeout 20 --speed-limit 1000 --speed-time 30 --output "$scratch/archive" "$url" && break
  [ $pause != none ] || fail "cannot download $url"
  sleep $pause
done
if command -v sha256sum >/dev/null; then
  found=$(sha256sum <"$scratch/archive")
else
  found=$(shasum -a 256 <"$scratch/archive")
fi
[ "${found%% *}" = "$wanted" ] || fail "$url has the SHA-256 ${found%% *}, and should have $wanted; nothing was installed"

tar -xozf "$scratch/archive" -C "$scratch"
mv -f "$scratch/$name"/kubetest2* "$scratch/$name"/kops-* "$dir"
echo "installed kubetest2-kops $version in $dir"
