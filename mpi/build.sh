#!/bin/bash
# Builds Muster's C library, and installs it under PREFIX. It needs Go and a C compiler.
# CC and CFLAGS are honoured; add -Wno-error for a compiler with new warnings. Over an earlier installation,
# MUSTER_BUILD=front rebuilds only what is written in C, and MUSTER_BUILD=core the Go core too.
set -euo pipefail
if (($# != 1)) || [[ -z $1 || $1 == -* ]]; then
	echo "usage: $0 PREFIX" >&2
	exit 2
fi
refuse() {
	echo "$0: $1" >&2
	exit 1
}
parts=${MUSTER_BUILD:-all}
read -ra cc <<<"${CC:-cc}"
[[ $parts =~ ^(all|core|front)$ ]] || refuse "MUSTER_BUILD is front or core, not $parts"
[[ $(uname) == Linux ]] || refuse "the C library is for Linux"
command -v go >/dev/null || refuse "go is not in PATH"
command -v "${cc[0]}" >/dev/null || refuse "there is no C compiler ${cc[0]}: install one, or set CC"
[[ $(realpath -m "$1") != *[:\;]* ]] || refuse "the dynamic loader cannot search a path with : or ;"

unset CDPATH
mkdir -p "$1"/{bin,lib/pkgconfig,include/mpich}
prefix=$(cd "$1" && pwd)
cd "$(dirname "$(realpath "$0")")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

GOOS='' GOARCH='' go run ./internal/gen front "$work"

# link FOLDER FILE NAME... gives a file more names.
link() {
	for name in "${@:3}"; do ln -sf "$2" "$prefix/$1/$name"; done
}

# face NAME SONAME
face() {
	# shellcheck disable=SC2086 # CFLAGS may hold several words
	"${cc[@]}" -std=c11 -D_GNU_SOURCE -Wall -Wextra -Werror ${CFLAGS:--O2} -fno-semantic-interposition -fPIC -fvisibility=hidden -pthread -shared \
		-I"$work/$1" -Ifront -Icore front/*.c "$work/$1/generated.c" "$work/$1/names.ld" \
		-Wl,-soname,"$2",-Bsymbolic-functions,-z,defs,-z,nodelete -o "$work/$2" -ldl -lm
	install -m 755 "$work/$2" "$prefix/lib/"
}
face openmpi libmpi.so.40 &
first=$!
face mpich libmpich.so.12
wait "$first"
link lib libmpi.so.40 libmpi.so
link lib libmpich.so.12 libmpi.so.12 libmpich.so
install -m 644 "$work"/openmpi/mpi{,-ext}.h "$prefix/include/"
install -m 644 "$work"/mpich/mpi{,-ext}.h "$prefix/include/mpich/"

install -m 644 install/{muster,mpich}.pc "$prefix/lib/pkgconfig/"
link lib/pkgconfig muster.pc {mpi,ompi}{,-c,-cxx}.pc
install -m 755 install/mpicc "$prefix/bin/"
link bin mpicc mpicxx mpic++ mpifort mpif90 mpif77
link bin muster mpiexec mpirun

if [[ $parts != front ]]; then
	# The runtime must not preempt with SIGURG: PETSc's handler, for one, takes that signal for a crash.
	CGO_ENABLED=1 go build -buildmode=c-shared -ldflags='-w -X runtime.godebugDefault=asyncpreemptoff=1' -o "$work/libmuster-core.so" ./core
	install -m 755 "$work/libmuster-core.so" "$prefix/lib/"
fi
if [[ $parts == all ]]; then
	go build -ldflags=-w -o "$work/muster" ../cmd/muster
	install -m 755 "$work/muster" "$prefix/bin/"
	echo "Muster's MPI is installed. To use it, put $prefix/bin first in PATH."
fi
