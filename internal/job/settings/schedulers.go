package settings

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A placement is what a scheduler tells a process. The size and the job may be empty.
type placement struct {
	rank, size source
	job        string
	// child is set if the scheduler starts a host's ranks from one process.
	child bool
	// doubt says why the rank cannot be known.
	doubt string
}

// schedulersPlacement asks the innermost scheduler first: they nest, as mpirun does in a Slurm job.
func schedulersPlacement() (placement, bool) {
	for _, ask := range []func() (placement, bool){torchrun, openMPI, hydra, likeTorchrun, slurm, indexedJob, statefulSet} {
		if placed, ok := ask(); ok {
			return placed, true
		}
	}
	return placement{}, false
}

// jobName joins the parts that are not empty. Without an id there is no name.
func jobName(scheduler, id string, more ...string) string {
	if id == "" {
		return ""
	}
	parts := slices.DeleteFunc(append([]string{scheduler, id}, more...), func(part string) bool { return part == "" })
	return strings.Join(parts, "-")
}

func openMPI() (placement, bool) {
	// Version 4 has only 16 bits that tell one mpirun from another. Its random key for the job has more.
	digest := ""
	if key := Variable("OMPI_MCA_orte_precondition_transports"); key != "" {
		sum := sha256.Sum256([]byte(key))
		digest = hex.EncodeToString(sum[:4])
	}
	rank := firstSet("OMPI_COMM_WORLD_RANK")
	job := jobName("ompi", Variable("PMIX_NAMESPACE"), digest)
	return placement{rank: rank, size: firstSet("OMPI_COMM_WORLD_SIZE"), job: job, child: true}, rank.text != ""
}

// hydra is MPICH's launcher, which names no job. srun --mpi=pmi2 sets the same variables.
func hydra() (placement, bool) {
	step, _ := slurm()
	rank := firstSet("PMI_RANK")
	return placement{rank: rank, size: firstSet("PMI_SIZE"), job: step.job, child: true}, rank.text != ""
}

// torchrun is often started once for each node by mpirun or srun, whose variables its workers inherit.
func torchrun() (placement, bool) {
	placed, ok := likeTorchrun()
	placed.child = true
	return placed, ok && firstSet("TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT", "GROUP_RANK").text != ""
}

// likeTorchrun reads what wrappers and Kubernetes operators set too, sometimes round an mpirun. The name
// leaves out the restart count, which each node keeps for itself.
func likeTorchrun() (placement, bool) {
	// Unless it is given one, torchrun calls every run "none".
	id := Variable("TORCHELASTIC_RUN_ID")
	if id == "" || id == "none" {
		if id = masterHost(); id != "" {
			id += "-" + Variable("MASTER_PORT")
		}
	}
	rank, size := firstSet("RANK"), firstSet("WORLD_SIZE")
	return placement{rank: rank, size: size, job: jobName("torch", id)}, rank.text != "" && size.text != ""
}

// masterHost tells apart the runs on different hosts that all have the default, a master on loopback.
func masterHost() string {
	host := Variable("MASTER_ADDR")
	if address, _ := netip.ParseAddr(host); address.IsLoopback() || host == "localhost" {
		own, _ := os.Hostname()
		return cmp.Or(own, host)
	}
	return host
}

// slurm answers only for a task of srun. A batch script and salloc's shell have a SLURM_PROCID too.
func slurm() (placement, bool) {
	const firstSpecialStep = 0xfffffff0
	rank, step := firstSet("SLURM_PROCID"), firstSet("SLURM_STEP_ID", "SLURM_STEPID").text
	if n, err := strconv.ParseUint(step, 10, 32); err != nil || n >= firstSpecialStep || rank.text == "" {
		return placement{}, false
	}
	id := firstSet("SLURM_JOB_ID", "SLURM_JOBID").text
	if id != "" {
		id += "." + step
	}
	job := jobName("slurm", id, Variable("SLURM_CLUSTER_NAME"))
	return placement{rank: rank, size: firstSet("SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"), job: job, child: true}, true
}

func indexedJob() (placement, bool) {
	rank := firstSet("JOB_COMPLETION_INDEX")
	return placement{rank: rank}, rank.text != ""
}

// statefulSet takes the ordinal that ends a pod's name. Any pod may have such a name, so it needs MUSTER_SIZE.
func statefulSet() (placement, bool) {
	if Variable("KUBERNETES_SERVICE_HOST") == "" || Variable("MUSTER_SIZE") == "" {
		return placement{}, false
	}
	name := firstSet("POD_NAME", "HOSTNAME")
	if name.name == "HOSTNAME" && onHostNetwork() {
		return placement{doubt: "with hostNetwork, HOSTNAME is the node's name: give the pod POD_NAME from metadata.name"}, true
	}
	pod := name.text
	if name.name == "HOSTNAME" {
		pod, _, _ = strings.Cut(pod, ".")
	}
	dash := strings.LastIndexByte(pod, '-')
	_, err := strconv.ParseUint(pod[dash+1:], 10, 31)
	return placement{rank: source{name.name, pod[dash+1:]}}, dash > 0 && err == nil
}

// hostsFile is a variable for the tests.
var hostsFile = "/etc/hosts"

// onHostNetwork reads the heading that the kubelet gives the hosts file of such a pod.
func onHostNetwork() bool {
	hosts, _ := os.ReadFile(hostsFile) // without it nothing is known
	return bytes.HasPrefix(hosts, []byte("# Kubernetes-managed hosts file (host network)"))
}
