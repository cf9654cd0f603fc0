package main

import (
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// foreignFlags says what to do without the flags of mpirun, mpiexec and torchrun that run does not have.
var foreignFlags = []struct{ names, advice string }{
	{
		"H host hosts hostfile machinefile default-hostfile rankfile rf f nnodes nolocal launcher launch-agent",
		"it starts ranks on this host only. For several, start the program on each with srun, mpirun or ssh, and set MUSTER_ETCD: see docs/clusters.md",
	},
	{"c N ppn perhost npernode npersocket pernode nproc-per-node nproc_per_node ntasks", "give the number of ranks with -n"},
	{
		"oversubscribe nooversubscribe allow-run-as-root use-hwthread-cpus standalone",
		"leave it out, since any user may run any number of ranks",
	},
	{"with-ft enable-recovery disable-auto-cleanup continuous", "leave it out, since the survivors of a failure always go on"},
	{"max-restarts", "use --respawn"},
	{
		"bind-to map-by rank-by cpu-set cpu-list cpus-per-proc cpus-per-rank bind-to-core bind-to-socket report-bindings display-map",
		"use --bind. For another placement, start each rank through taskset or numactl in a script that reads MUSTER_RANK",
	},
	{"mca gmca omca prtemca pmixmca tune am", "choose transports with --transport, and set the rest with -x MUSTER_...: see docs/configuration.md"},
	{"iface", "use -x MUSTER_INTERFACES=NAME"},
	{"env genv envlist genvlist envall genvall", "ranks inherit every variable, and -x VAR=VALUE sets one"},
	{"wd wdir path prefix", "ranks inherit the working directory and PATH, so change those first"},
	{"output output-filename outfile-pattern errfile-pattern log-dir", "use --output-dir DIR for files, or --tag-output"},
	{"l label prepend-rank timestamp-output", "--tag-output begins each line with its rank"},
	{"merge-stderr-to-stdout", "use the shell's 2>&1"},
	{"stdin", "standard input always goes to rank 0"},
	{"app configfile", oneProgram},
}

const oneProgram = "all ranks run one program, so start a script that chooses by MUSTER_RANK, or use muster mpiexec"

// readAsMpirun lets long flags have one dash, as in -np, which the flag parser would read as "-n p", and
// explains the flags of other launchers. It leaves flags' values and the program's arguments alone.
func readAsMpirun(root *cobra.Command, args []string) ([]string, error) {
	if len(args) == 0 || !slices.Contains([]string{"run", "bench", "chaos"}, args[0]) {
		return args, nil
	}
	cmd, _, err := root.Find(args[:1])
	if err != nil {
		return nil, err
	}
	args, run := slices.Clone(args), args[0] == "run"
	for i := 1; i < len(args) && args[i] != "--"; i++ {
		if !strings.HasPrefix(args[i], "-") {
			if args[0] != "bench" { // whose arguments are not a program
				break
			}
			continue
		}
		typed, _, assigned := strings.Cut(args[i], "=")
		name := strings.TrimLeft(typed, "-")
		flag := cmd.Flags().Lookup(name)
		if flag != nil {
			args[i] = "--" + strings.TrimLeft(args[i], "-")
		} else if len(name) == 1 {
			flag = cmd.Flags().ShorthandLookup(name)
		}
		if advice := adviceOn(name); flag == nil && run && advice != "" {
			return nil, usageError("run has no %s: %s", typed, advice)
		}
		if takesValue := flag != nil && flag.NoOptDefVal == ""; takesValue && !assigned {
			i++
		}
	}
	return args, nil
}

func adviceOn(name string) string {
	for _, foreign := range foreignFlags {
		if slices.Contains(strings.Fields(foreign.names), name) {
			return foreign.advice
		}
	}
	return ""
}

// refuseMPMD looks for a colon that begins another program. Others, as in cut -d : -f 1, are the program's own.
func refuseMPMD(args []string) error {
	for i, arg := range args[:len(args)-1] {
		if arg != ":" {
			continue
		}
		next, _, _ := strings.Cut(args[i+1], "=")
		_, err := exec.LookPath(next)
		if err == nil || slices.Contains(strings.Fields("-n -np --n --np -x -H -host --host -wdir --wdir -env"), strings.TrimRight(next, "0123456789")) {
			return usageError(`run has no ":" for a second program: %s. If the ":" is the program's own argument, put -- before the program`, oneProgram)
		}
	}
	return nil
}
