package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-ft/muster/cmd/muster/internal/mpiexec"
	"github.com/muster-ft/muster/internal/tool/launch"
)

const mpiexecHelp = `Mpiexec is muster run with the flags and the exit rules of MPI's launchers. A program that was linked
to Open MPI or MPICH runs on Muster's C library under it. It is also installed as mpiexec and mpirun.

It takes the flags of muster run, listed last, with one dash or two, and these:

  -n, -np, -c N              run N ranks of the program (default: one for each core)
  -ppn N, -host HOST[:N], -hostfile FILE
                             the same, for a host that is this one
  :                          begin another program, with flags of its own
  -configfile, --app FILE    read such programs from the lines of FILE
  -genv VAR VALUE            give every rank a variable
  -env VAR VALUE             give it to this program's ranks
  -wdir DIR, -path DIRS      where this program runs, and where to look for it
  --bind-to core|none        bind the ranks, if there are cores enough
  --mca btl LIST             choose shared memory or TCP
  -l                         the same as --tag-output
  --merge-stderr-to-stdout, --stdin 0|none, --version

Flags that ask for what happens anyway are accepted, such as --oversubscribe, --allow-run-as-root,
--with-ft ulfm and -disable-auto-cleanup.

The exit status is the code of MPI_Abort, or that of a rank whose failure ended the job, or that of
one that exited non-zero after MPI_Finalize. It is 0 if the survivors of a failure finish the job.`

const mpiexecExamples = `  muster mpiexec -n 4 lmp -in in.melt
  muster mpiexec -n 1 ./manager : -n 3 ./worker
  muster mpiexec -n 4 --kill 2@1s ./solver`

// arguments makes the command mpiexec if it is called that, or mpirun, with any suffix such as .muster.
func arguments() []string {
	if namesMpiexec(os.Args[0]) {
		return append([]string{"mpiexec"}, os.Args[1:]...)
	}
	return os.Args[1:]
}

func namesMpiexec(path string) bool {
	name := filepath.Base(path)
	return strings.HasPrefix(name, "mpiexec") || strings.HasPrefix(name, "mpirun")
}

func mpiexecCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:                   "mpiexec [flags] PROGRAM [ARG...] [: [flags] PROGRAM [ARG...]]...",
		Short:                 "Run an MPI program on this host, as mpirun does",
		Long:                  mpiexecHelp,
		Example:               mpiexecExamples,
		DisableFlagsInUseLine: true,
		DisableFlagParsing:    true,
		RunE: func(cmd *cobra.Command, args []string) error {
			line, err := mpiexec.Parse(args, lookupIn(cmd))
			switch {
			case err != nil:
				return usageError("%v", err)
			case line.Help:
				return cmd.Help()
			case line.Version:
				_, err := fmt.Fprintln(cmd.OutOrStdout(), "mpiexec (Muster)", describeBuild())
				return err
			}
			return f.runLine(cmd, line)
		},
	}
	f.define(cmd)
	return cmd
}

func lookupIn(cmd *cobra.Command) mpiexec.Lookup {
	return func(name string) (long string, takesValue bool) {
		if flag := cmd.Flags().Lookup(name); flag != nil {
			return flag.Name, flag.NoOptDefVal == ""
		}
		return "", false
	}
}

func (f *runFlags) lineConfig(cmd *cobra.Command, line mpiexec.Line) (cfg launch.Config, err error) {
	if err := cmd.Flags().Parse(line.RunFlags); err != nil {
		return cfg, usageError("%v (see %s --help)", err, cmd.Name())
	}
	if cfg, err = f.config(cmd, []string{line.Apps[0].Program}); err != nil {
		return cfg, err
	}
	cfg.Apps, cfg.MPI = line.Apps, true
	if err := mpiexec.UseLibrary(&cfg, mpiexec.LibraryDir()); err != nil {
		return cfg, exitError{code: launch.ExitFailed, cause: err}
	}
	f.warn(cmd)
	return cfg, nil
}

func (f *runFlags) runLine(cmd *cobra.Command, line mpiexec.Line) error {
	cfg, err := f.lineConfig(cmd, line)
	if err != nil {
		return err
	}
	if line.NoInput {
		cmd.SetIn(strings.NewReader(""))
	}
	if line.MergeOutput {
		cmd.SetErr(cmd.OutOrStdout())
	}
	return runJob(cmd, cfg)
}
