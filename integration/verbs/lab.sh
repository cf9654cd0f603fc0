#!/bin/bash
# Runs the verbs tests on Soft-RoCE, under Debian's kernel in a QEMU guest that has no network device.
#
#   integration/verbs/lab.sh            every suite
#   integration/verbs/lab.sh COMMAND    a shell command in the guest, such as 'jobs.test -test.run Heat'
#   integration/verbs/lab.sh --prepare  only installs and compiles, so that the next run is quicker
#
# It needs Debian on x86-64 and Go. As root it installs the rest.
set -euo pipefail
cd "$(dirname "$0")/../.."
PATH=$PATH:/usr/sbin:/sbin

suites='verbs.test && transport.test && jobs.test -test.v'
packages=(gcc libc6-dev libibverbs-dev ibverbs-providers iproute2 util-linux cpio qemu-system-x86)
# In the order of loading. Soft-RoCE needs crc32_generic and does not say so.
modules=(crc32_generic ib_core ib_uverbs udp_tunnel ip6_udp_tunnel rdma_rxe veth sch_netem)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/muster-verbs-lab
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root

step() { printf -- '-- %s (at %d s)\n' "$1" "$SECONDS"; }

install_packages() {
	local package missing=()
	for package in "${packages[@]}"; do
		[[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends "${missing[@]}" >/dev/null
}

# The kernel and busybox are unpacked, never installed, and kept for the next run.
fetch_guest() (
	mkdir -p "$cache" "$work/download"
	cd "$work/download"
	download() { apt-get download -qq busybox-static "$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2; exit }')"; }
	download || { apt-get update -qq && download; }
	dpkg-deb -x busybox-static_*.deb .
	local module patterns=('./boot/vmlinuz-*')
	for module in "${modules[@]}"; do patterns+=("*/$module.ko*"); done
	dpkg-deb --fsys-tarfile linux-image-*.deb | tar -x --wildcards "${patterns[@]}"
	find . -type f \( -name busybox -path '*bin/*' -o -name '*.ko*' \) -exec cp {} "$cache" \;
	cp boot/vmlinuz-* "$cache/vmlinuz"
)

build_programs() {
	local flags=(-tags verbs -buildvcs=false -ldflags '-s -w')
	export CGO_ENABLED=1
	go build "${flags[@]}" -o "$root/opt/" ./cmd/muster ./examples/heat
	go test -c -vet=off "${flags[@]}" -o "$root/opt/" ./transport ./transport/verbs
	go test -c -vet=off "${flags[@]}" -o "$root/opt/jobs.test" ./integration/verbs
}

build_image() {
	local tool provider=(/usr/lib/x86_64-linux-gnu/libibverbs/librxe-rdmav*.so)
	for tool in ip rdma tc setpriv; do cp "$(command -v "$tool")" "$root/opt"; done
	# The provider and libgcc are loaded at run time, so ldd does not list them.
	{
		ldd "$root"/opt/* "${provider[@]}" 2>/dev/null | grep -oP '\s\K/\S+' || true
		printf '%s\n' "${provider[@]}" /etc/libibverbs.d/rxe.driver /lib/x86_64-linux-gnu/libgcc_s.so.1
	} | sort -u | xargs cp -L --parents -t "$root"
	cp "$cache/busybox" "$root/bin"
	cp "$cache"/*.ko* "$root/modules"
	printf '%s\n' "${modules[@]}" >"$root/modules/order"
	printf '%s\n' "${1:-$suites}" >"$root/command"
	cp integration/verbs/init.sh "$root/init"
	(cd "$root" && find . | cpio -o -H newc --quiet) >"$work/image"
}

boot() {
	timeout --foreground 600 qemu-system-x86_64 -accel tcg -cpu max -smp 2 -m 2048 -nic none -nodefaults -display none \
		-serial stdio -no-reboot -kernel "$cache/vmlinuz" -initrd "$work/image" \
		-append 'console=ttyS0 quiet panic=-1 mitigations=off' </dev/null | tr -d '\r' | tee "$work/console"
}

mkdir -p "$root"/{bin,opt,modules,proc,sys,dev,tmp}
step "packages"
install_packages
step "kernel and programs"
[[ -f $cache/vmlinuz ]] || fetch_guest
build_programs
[[ ${1-} != --prepare ]] || exit 0
build_image "$@"
step "guest"
boot
# QEMU's own status says nothing of the guest's.
grep -qx 'guest exit status 0' "$work/console"
step "passed"
