# enter.sh VARIABLE COMMAND...
#
# Becomes COMMAND, in the network namespace that isolate.sh made for the rank whose number is in VARIABLE.
set -eu
rank=$(printenv "$1")
shift
exec nsenter --net="hosts/$rank" "$@"
