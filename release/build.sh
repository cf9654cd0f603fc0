#!/bin/bash
# Builds the release archives and their checksums.
# Usage: release/build.sh [-o DIRECTORY] VERSION [OS/ARCH...]     (default: dist, and all four platforms)
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
out=$root/dist
if [[ ${1-} == -o && $# -ge 2 ]]; then
	out=$2
	shift 2
fi
version=${1-}
if [[ ! $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]]; then
	echo "usage: $0 [-o DIRECTORY] VERSION [OS/ARCH...], with a version such as v1.0.0" >&2
	exit 2
fi
shift
(($#)) || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
for platform; do
	if [[ ! $platform =~ ^(linux|darwin)/[a-z0-9]+$ ]]; then
		echo "$0: $platform is not a platform such as linux/amd64 or darwin/arm64" >&2
		exit 2
	fi
done

mkdir -p "$out"
out=$(cd "$out" && pwd)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cd "$root"
# The caller's flags come last, and so win.
GOFLAGS="-trimpath $(go env GOFLAGS)"
export GOFLAGS CGO_ENABLED=0

for platform; do
	export GOOS=${platform%/*} GOARCH=${platform#*/}
	name=muster-$version-$GOOS-$GOARCH
	go build -ldflags "-s -X main.version=$version" -o "$stage/$name/muster" ./cmd/muster
	go build -ldflags -s -o "$stage/$name/examples/heat" ./examples/heat
	if [[ $platform == linux/amd64 ]]; then
		MUSTER_BUILD=core mpi/build.sh "$stage/$name"
		ln -s ../muster "$stage/$name/bin/muster"
	fi
	cp -R --parents README.md docs deploy/slurm deploy/kubernetes/*.yaml examples/sum/main.go examples/tutorial/*/*.go mpi/examples "$stage/$name/"
	tar -C "$stage" --owner=0 --group=0 -czf "$out/$name.tar.gz" "$name"
	echo "$out/$name.tar.gz"
done
cd "$out"
shopt -s nullglob
# This covers the platforms that earlier calls built, too.
sha256sum "muster-$version"-{linux,darwin}-*.tar.gz >SHA256SUMS
