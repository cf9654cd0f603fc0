#!/bin/bash
# Builds Muster's MPI library, and installs it under PREFIX. It needs Go and a C compiler, and gfortran for Fortran's modules.
# CC, CFLAGS, FC and FFLAGS are honoured; add -Wno-error for a compiler with new warnings. Over an earlier installation,
# MUSTER_BUILD=front rebuilds only the faces, MUSTER_BUILD=fortran the Fortran bindings too, and MUSTER_BUILD=core the Go core as well.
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
read -ra fc <<<"${FC:-gfortran}"
[[ $parts =~ ^(all|core|fortran|front)$ ]] || refuse "MUSTER_BUILD is front, fortran or core, not $parts"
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

GOOS='' GOARCH='' go run ./internal/gen . "$work"

# link FOLDER FILE NAME... gives a file more names.
link() {
	for name in "${@:3}"; do ln -sf "$2" "$prefix/$1/$name"; done
}

# library SONAME ARGUMENT... builds one and installs it.
library() {
	# shellcheck disable=SC2086 # CFLAGS may hold several words
	"${cc[@]}" -std=c11 -D_GNU_SOURCE -Wall -Wextra -Werror ${CFLAGS:--O2} -fPIC -fvisibility=hidden -shared "${@:2}" -Wl,-soname,"$1",-z,defs -o "$work/$1"
	install -m 755 "$work/$1" "$prefix/lib/"
}

# face NAME SONAME
face() {
	library "$2" -fno-semantic-interposition -pthread -I"$work/$1" -Ifront -Icore front/*.c "$work/$1/generated.c" "$work/$1/names.ld" \
		-Wl,-Bsymbolic-functions,-z,nodelete -ldl -lm
}
face openmpi libmpi.so.40 &
first=$!
face mpich libmpich.so.12
wait "$first"
link lib libmpi.so.40 libmpi.so
link lib libmpich.so.12 libmpi.so.12 libmpich.so
install -m 644 "$work"/openmpi/mpi{,-ext}.h "$prefix/include/"
install -m 644 "$work"/mpich/mpi{,-ext}.h "$prefix/include/mpich/"

# Recovery from C, Python and Fortran. The Fortran module has no code, and serves both faces.
install -D -m 644 -t "$prefix/lib/python/muster" recovery/python/muster/{*.py,py.typed}
module=
if grep -q muster_fortran_run "$work/libmpi.so.40" && command -v "${fc[0]}" >/dev/null && "${fc[@]}" -fsyntax-only -J "$work" recovery/muster.f90; then
	module=$work/muster.mod
else
	echo "$0: the Fortran module muster is left out: it needs gfortran 12 or later, and the gcc that goes with it" >&2
fi
for folder in include include/mpich; do install -m 644 recovery/muster.h ${module:+"$module"} "$prefix/$folder/"; done

install -m 644 install/{muster,mpich}.pc "$prefix/lib/pkgconfig/"
link lib/pkgconfig muster.pc {mpi,ompi}{,-c,-cxx}.pc
install -m 755 install/mpicc "$prefix/bin/"
link bin mpicc mpicxx mpic++ mpifort mpif90 mpif77
link bin muster mpiexec mpirun

# The wrappers are in C, so existing programs need no Fortran compiler here.
fortran_wrappers() {
	library libmpi_mpifh.so.40 -I"$work/openmpi" -Ifront -Ifortran fortran/*.c "$work"/fortran/{generated.c,names.ld} "$work/libmpi.so.40" "$beside"
	link lib libmpi_mpifh.so.40 libmpi_mpifh.so libmpi_usempi_ignore_tkr.so{,.40}
	install -m 644 "$work"/fortran/mpif{,-ext}.h "$prefix/include/"
}

# Only the types have code. Programs may find the wrappers through its library alone.
fortran_modules() (
	cd "$work/fortran"
	# shellcheck disable=SC2086 # FFLAGS may hold several words
	"${fc[@]}" ${FFLAGS:--O2} -fPIC -c mpi_f08_types.f90 mpi.f90 mpi_f08.f90
	library libmpi_usempif08.so.40 mpi_f08_types.o types.ld -Wl,--no-as-needed "$work"/libmpi{_mpifh,}.so.40 "$beside"
	link lib libmpi_usempif08.so.40 libmpi_usempif08.so
	install -m 644 ./*.mod "$prefix/include/"
	echo "${fc[*]}" >"$prefix/lib/muster-fortran-compiler" # for mpifort, since another may not read the modules
)

if [[ $parts != front ]]; then
	# shellcheck disable=SC2016 # the dynamic loader expands it
	beside='-Wl,--enable-new-dtags,-rpath,$ORIGIN'
	fortran_wrappers
	install -m 644 install/muster-fort.pc "$prefix/lib/pkgconfig/"
	link lib/pkgconfig muster-fort.pc {mpi,ompi}-{fort,f77,f90}.pc
	if command -v "${fc[0]}" >/dev/null; then
		fortran_modules
	else
		sed -i 's/ -lmpi_usempif08//' "$prefix/lib/pkgconfig/muster-fort.pc"
		echo "$0: the Fortran modules are left out, since there is no compiler ${fc[0]}: install one, or set FC" >&2
	fi
fi
if [[ $parts == all || $parts == core ]]; then
	# The runtime must not preempt with SIGURG: PETSc's handler, for one, takes that signal for a crash.
	CGO_ENABLED=1 go build -buildmode=c-shared -ldflags='-w -X runtime.godebugDefault=asyncpreemptoff=1' -o "$work/libmuster-core.so" ./core
	install -m 755 "$work/libmuster-core.so" "$prefix/lib/"
fi
if [[ $parts == all ]]; then
	go build -ldflags=-w -o "$work/muster" ../cmd/muster
	install -m 755 "$work/muster" "$prefix/bin/"
	echo "Muster's MPI is installed. To use it, put $prefix/bin first in PATH."
fi
