# isolate.sh TREE HOSTS COMMAND...
#
# The first process in new mount, network and PID namespaces. It runs COMMAND in the current directory,
# inside TREE unless that is empty. It stays as COMMAND's parent, because process 1 ignores signals.
#
# It first makes HOSTS more network namespaces, for enter.sh. Each has an interface veth0, whose other end is
# on the bridge hub0 in this one. There is no route to anywhere else.
set -eu
PATH=$PATH:/usr/sbin:/sbin
tree=$1 hosts=$2
shift 2

ip link set lo up
if [ "$hosts" -gt 0 ]; then
	ip -batch - <<-END
		link add name hub0 type bridge
		address add 10.0.255.254/16 dev hub0
		link set hub0 up
	END
	mkdir -p hosts
	mount -t tmpfs tmpfs hosts
fi
for host in $(seq 0 $((hosts - 1))); do
	: >"hosts/$host"
	unshare --net="hosts/$host" ip link set lo up
	ip link add name "port$host" master hub0 up type veth peer name veth0 netns "./hosts/$host"
	nsenter --net="hosts/$host" ip -batch - <<-END
		address add 10.0.$((host / 250)).$((host % 250 + 1))/16 dev veth0
		link set veth0 up
	END
done

if [ -n "$tree" ]; then
	mount --rbind . "$tree/mnt"
	for directory in dev proc sys; do
		mount --rbind "/$directory" "$tree/$directory"
	done
	mount -t tmpfs tmpfs "$tree/tmp"
	set -- chroot "$tree" /usr/bin/env --chdir=/mnt PATH=/usr/bin TMPDIR=/tmp "$@"
fi
"$@"
exit
