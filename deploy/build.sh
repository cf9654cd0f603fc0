#!/bin/sh
# Fills the build context of docker-compose.yml: two static programs and the Dockerfile.
# Usage: deploy/build.sh [DIRECTORY]     (default: deploy/bin)
set -eu
deploy=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:-$deploy/bin}"
out=$(cd "${1:-$deploy/bin}" && pwd)

cd "$deploy"
export CGO_ENABLED=0 GOOS=linux
go build -ldflags=-s -o "$out/etcd" go.etcd.io/etcd/server/v3
go build -ldflags=-s -o "$out/rank" ./rank
cp Dockerfile "$out/"
