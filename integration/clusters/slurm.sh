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

# KillOnBadExit, WaitTime and JobRequeue are those of a strict site, which a batch script has to override.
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
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
KillOnBadExit=1
WaitTime=1
JobRequeue=0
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
sbatch --output=/run/slurm/output "$@"
# sbatch --wait would look only every 32 s, by the time a job has been requeued.
while [[ $(squeue --noheader) ]]; do sleep 0.1; done &
tail --follow --lines=+1 --sleep-interval=0.1 --pid=$! /run/slurm/output
[[ $(scontrol show job 1) =~ \ ExitCode=([0-9]+):([0-9]+) ]]
[[ ${BASH_REMATCH[0]} == *=0:0 ]] || tail /run/slurm/slurm*.log # Slurm itself may have failed the job
exit $((BASH_REMATCH[2] ? 128 + BASH_REMATCH[2] : BASH_REMATCH[1]))
