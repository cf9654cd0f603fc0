#!/bin/sh
# Runs a Muster program as a Slurm job whose survivors carry on after a death. With MUSTER_CHECKPOINTS,
# a job that reaches its time limit or is preempted is requeued, and goes on where it stopped.
#
#   export MUSTER_ETCD=https://etcd.example:2379 MUSTER_CHECKPOINTS=/shared/heat
#   sbatch --ntasks 64 --time 4:00:00 deploy/slurm/job.sbatch ./heat -out heat.png
#
# Slurm hands MUSTER_* and ETCDCTL_* on to the tasks with the rest of the environment.
#SBATCH --job-name=muster
#SBATCH --ntasks=4
# The loss of a node does not end the job.
#SBATCH --no-kill
#SBATCH --requeue
#SBATCH --open-mode=append
# Slurm warns this script before the time limit. Allow for the time to the next Save, and for writing it.
#SBATCH --signal=B:USR1@120

# Otherwise a checkpoint that could not be written, or was skipped as damaged, would go unseen.
export MUSTER_LOG="${MUSTER_LOG:-error}"

# A site with OOMKillStep ends all tasks when one runs out of memory. An srun from before that setting
# refuses the flag.
case $(srun --help) in
*--oom-kill-step*) set -- --oom-kill-step=0 "$@" ;;
esac

# With nowhere to keep its work, a job does better to use all its time.
warned=
trap 'woken=yes; [ -z "$MUSTER_CHECKPOINTS" ] || { warned=yes; scancel --signal=TERM "$SLURM_JOB_ID"; }' USR1

# Whatever the site's defaults are, neither a task's death nor its early exit ends the others.
# The exit status is the highest of the tasks', so it is 137 after a recovery from SIGKILL.
srun --no-kill --kill-on-bad-exit=0 --wait=0 --mpi=none "$@" &
while
	woken=
	wait $!
	status=$?
	[ "$woken" ] # a trap cuts a wait short
do :; done

# The last ranks to retire exit 143, but srun gives the status of a task that a signal has killed, if there is one.
if [ "$MUSTER_CHECKPOINTS" ] && { [ $status = 143 ] || { [ "$warned" ] && [ $status -gt 128 ]; }; }; then
	# A job that is no longer running has been cancelled, or requeued already.
	[ "$(squeue --noheader --format=%T --jobs="$SLURM_JOB_ID")" != RUNNING ] || scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
