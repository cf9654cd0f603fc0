# isolate.sh TREE COMMAND...
#
# The first process in new mount, network and PID namespaces. It runs COMMAND in the current directory,
# inside TREE unless that is empty. It stays as COMMAND's parent, because process 1 ignores signals.
set -eu
PATH=$PATH:/usr/sbin:/sbin
tree=$1
shift

ip link set lo up
if [ -n "$tree" ]; then
	mount --bind . "$tree/mnt"
	for directory in dev proc sys; do
		mount --rbind "/$directory" "$tree/$directory"
	done
	mount -t tmpfs tmpfs "$tree/tmp"
	set -- chroot "$tree" /usr/bin/env --chdir=/mnt PATH=/usr/bin TMPDIR=/tmp "$@"
fi
"$@"
exit
