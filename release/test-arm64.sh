#!/bin/bash
# Runs the unit tests for linux/arm64 under qemu-user (Debian's package qemu-user).
# Usage: release/test-arm64.sh [--quick | PACKAGE...]
#
# Tests that start ranks as processes are left out: without binfmt_misc an emulated program cannot start another.
set -euo pipefail
cd "$(dirname "$0")/.."

# These import neither etcd nor gRPC, and so compile quickly.
quick=(
	./internal/agree ./internal/cost ./internal/datatype ./internal/fifo ./internal/match ./internal/span ./internal/wire
	./transport/shm ./transport/tcp
)
rest=(
	./chaos ./detector ./ft ./ft/resilient ./pml ./transport
	./internal/coll ./internal/comm ./internal/history ./internal/mesh ./internal/osc ./internal/roster
	./internal/settings ./internal/sim
)
case ${1-} in
--quick) set -- "${quick[@]}" ;;
"") set -- "${quick[@]}" "${rest[@]}" ;;
esac
CGO_ENABLED=0 GOOS=linux GOARCH=arm64 go test -vet=off -exec qemu-aarch64 "$@"
