#!/bin/sh
# Installs the peers of `go run ./bench/compare` on Debian 12. Run it as root.
#
#   bench/setup.sh [DIR]
#
# Open MPI 4.1 and MPICH come from the system's packages. Open MPI 5, which has ULFM, comes with UCX from
# Debian 13 and lives in a tree of its own (1 GB) at DIR: by default $MUSTER_OMPI5, or else
# /var/cache/muster/ompi5.
set -eu

tree=${1:-${MUSTER_OMPI5:-/var/cache/muster/ompi5}}

die() {
	echo "setup.sh: $*" >&2
	exit 1
}

[ "$(id -u)" = 0 ] || die "installing packages needs root"

apt-get update
DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
	openmpi-bin libopenmpi-dev mpich libmpich-dev gcc libc6-dev debootstrap iproute2 lammps hpcc

# debootstrap removes its working directory only when it has succeeded.
if [ -x "$tree/usr/bin/ompi_info" ] && [ ! -d "$tree/debootstrap" ]; then
	echo "setup.sh: Open MPI 5 is already in $tree"
	exit 0
fi
[ -z "$(ls -A "$tree" 2>/dev/null)" ] || die "$tree is neither empty nor a finished tree: remove it or name another"

# Whichever mirror serves this machine's release serves the next one too.
release=$(. /etc/os-release && echo "$VERSION_CODENAME")
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Codename: $release" | head -n 1)
[ -n "$mirror" ] || die "apt has no Debian mirror for $release"

# debootstrap cannot resolve the virtual package that automake provides, so it is named here.
# The mount namespace keeps an interrupted run from leaving mounts behind.
mkdir -p "$tree"
unshare --mount debootstrap --variant=minbase \
	--include=openmpi-bin,libopenmpi-dev,gcc,libc6-dev,automake trixie "$tree" "$mirror"
