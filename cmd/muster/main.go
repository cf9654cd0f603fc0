// Command muster runs and measures fault-tolerant jobs.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/muster-ft/muster/internal/tool/launch"
)

func main() {
	root := rootCommand()
	args, err := readAsMpirun(root, arguments())
	if err == nil {
		root.SetArgs(args)
		err = root.Execute()
	}
	if err == nil {
		return
	}
	code := 1
	if exit, ok := errors.AsType[exitError](err); ok {
		code, err = exit.code, exit.cause
	}
	if err != nil {
		launch.PrintError(os.Stderr, err)
	}
	os.Exit(code)
}

const rootExamples = `  muster run -n 4 --kill 2@1s ./examples/heat
  muster bench latency
  muster run --help`

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "muster",
		Short:         "Muster runs message-passing jobs that survive the death of their ranks",
		Example:       rootExamples,
		Version:       describeBuild(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("muster {{.Version}}\n")
	root.AddCommand(versionCommand(), completionCommand())
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return usageError("%v (see %s --help)", err, cmd.CommandPath())
	})
	root.AddCommand(runCommand(), mpiexecCommand(), statusCommand(), abortCommand(), evictCommand(), checkpointCommand(), benchCommand(), chaosCommand(), exploreCommand(), infoCommand())
	completeValues(root)
	return root
}

func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usageError("%s takes no arguments, but got %q", cmd.Name(), args[0])
	}
	return nil
}

// exitError ends the command with a given code. Without a cause, nothing more is printed.
type exitError struct {
	code  int
	cause error
}

func (e exitError) Error() string {
	if e.cause != nil {
		return e.cause.Error()
	}
	return fmt.Sprint("exit status ", e.code)
}

func (e exitError) Unwrap() error { return e.cause }

func usageError(format string, args ...any) error {
	return exitError{code: 2, cause: fmt.Errorf(format, args...)}
}
