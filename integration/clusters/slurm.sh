#!/bin/bash
# Starts a one-node Slurm from Debian's packages, in namespaces of its own with only loopback, and runs
# one batch job there. It prints the job's output, exits with its status, and leaves nothing running.
# Usage, as root: slurm.sh SBATCH_ARGUMENTS...
set -euo pipefail
PATH=$PATH:/usr/sbin

if (($$ != 1)); then
	exec unshare --net --uts --pid --fork --kill-child --mount-proc "$0" "$@"
fi
mount -t tmpfs -o mode=755 none /run
mkdir /run/munge /run/slurm
cd /run/slurm
ip link set lo up
# Slurm resolves names only for a family in which the host has an address other than 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
hostname localhost

# KillOnBadExit and WaitTime are those of a strict site, which a batch script has to override.
export SLURM_CONF=$PWD/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=lab
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
StateSaveLocation=$PWD
SlurmdSpoolDir=$PWD
SlurmctldLogFile=$PWD/slurmctld.log
SlurmdLogFile=$PWD/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MailProg=/bin/true
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
KillOnBadExit=1
WaitTime=1
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes=localhost Default=YES State=UP
END
mungekey --create --keyfile="$PWD/munge.key"
munged --force --key-file="$PWD/munge.key" --log-file="$PWD/munge.log" --seed-file="$PWD/munge.seed"
slurmctld
slurmd
for ((tries = 0; ; tries++)); do
	[[ $(sinfo --noheader --format=%t) == idle ]] && break
	if ((tries == 200)); then
		tail ./*.log
		exit 1
	fi
	sleep 0.1
done

cd "$OLDPWD"
touch /run/slurm/output
sbatch --wait --output=/run/slurm/output --open-mode=append "$@" &
tail --follow --lines=+1 --sleep-interval=0.1 --pid=$! /run/slurm/output
wait $!
