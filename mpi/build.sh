#!/bin/bash
# Builds Muster's C library, and installs it under PREFIX. It needs Go and a C compiler.
# CC and CFLAGS are honoured. Over an earlier installation, MUSTER_BUILD=front rebuilds only what is written in C, and
# MUSTER_BUILD=core the Go core too.
set -euo pipefail
if (($# != 1)) || [[ -z $1 || $1 == -* ]]; then
	echo "usage: $0 PREFIX" >&2
	exit 2
fi
mkdir -p "$1"/{bin,lib/pkgconfig,include/mpich}
prefix=$(cd "$1" && pwd)
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

go run ./internal/gen front "$work"

# face NAME SONAME
face() {
	# shellcheck disable=SC2086 # both may hold several words
	${CC:-cc} -std=c11 -D_GNU_SOURCE -Wall -Wextra -Werror ${CFLAGS:--O2} -fPIC -fvisibility=hidden -pthread -shared \
		-I"$work/$1" -Ifront -Icore front/*.c "$work/$1/generated.c" "$work/$1/names.ld" \
		-Wl,-soname,"$2",-Bsymbolic-functions,-z,defs,-z,nodelete -o "$work/$2" -ldl -lm
	install -m 755 "$work/$2" "$prefix/lib/"
}
face openmpi libmpi.so.40 &
first=$!
face mpich libmpich.so.12
wait "$first"
ln -sf libmpi.so.40 "$prefix/lib/libmpi.so"
ln -sf libmpich.so.12 "$prefix/lib/libmpi.so.12"
ln -sf libmpich.so.12 "$prefix/lib/libmpich.so"
install -m 644 "$work"/openmpi/mpi{,-ext}.h "$prefix/include/"
install -m 644 "$work"/mpich/mpi{,-ext}.h "$prefix/include/mpich/"

cat >"$prefix/lib/pkgconfig/muster.pc" <<'END'
prefix=${pcfiledir}/../..

Name: Muster
Description: Fault-tolerant MPI
Version: 3.1
Cflags: -I${prefix}/include
Libs: -L${prefix}/lib -lmpi
END

if [[ ${MUSTER_BUILD:-} != front ]]; then
	CGO_ENABLED=1 go build -buildmode=c-shared -ldflags=-w -o "$work/libmuster-core.so" ./core
	install -m 755 "$work/libmuster-core.so" "$prefix/lib/"
fi
if [[ -z ${MUSTER_BUILD:-} ]]; then
	go build -ldflags=-w -o "$prefix/bin/muster" ../cmd/muster
	ln -sf muster "$prefix/bin/mpiexec"
	ln -sf muster "$prefix/bin/mpirun"
fi
