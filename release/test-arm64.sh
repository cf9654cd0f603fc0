#!/bin/bash
# Runs the unit tests for linux/arm64 under qemu-user (Debian's package qemu-user).
# Usage: release/test-arm64.sh [--quick | PACKAGE...]
set -euo pipefail
cd "$(dirname "$0")/.."

# These import no etcd, and so compile quickly.
quick=(
	./internal/mpi/agree ./internal/host/alloc ./internal/msg/cost ./internal/base/datatype ./internal/base/fifo
	./pml/internal/{idle,match,railset,rndv,span,stream} ./revoke
	./internal/base/wire ./transport/shm ./transport/tcp
)
rest=(
	./chaos ./detector/... ./ft ./ft/grid/... ./ft/resilient ./pml ./transport
	./internal/mpi/coll ./internal/mpi/node ./internal/mpi/service ./internal/tool/campaign/history ./internal/msg/mesh ./internal/mpi/osc ./internal/job/roster ./internal/job/etcdclient
	./internal/job/settings
)
case ${1-} in
--quick) set -- "${quick[@]}" ;;
"") set -- "${quick[@]}" "${rest[@]}" ;;
esac
# qemu-user has no process_vm_readv, which the first of these needs. The second starts ranks as processes,
# as the integration tests do, and without binfmt_misc an emulated program cannot start another.
beyond_qemu='TestDirectAccessEndsWithTheSeal/heap|TestLogsSayWhoseTheyAre'
# A dozen emulated etcd servers at once starve the one-second leases of the detector's tests.
CGO_ENABLED=0 GOOS=linux GOARCH=arm64 go test -parallel 2 -vet=off -exec qemu-aarch64 -skip "$beyond_qemu" "$@"
