package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/muster-ft/muster/internal/tool/campaign/pod"
	"github.com/muster-ft/muster/internal/tool/etcdembed"
)

// containerCommands are what the containers of muster chaos run. With them the command is all that an image needs.
func containerCommands() []*cobra.Command {
	commands := []*cobra.Command{
		{Use: "__etcd SELF MEMBER...", Args: cobra.MinimumNArgs(2), RunE: serveEtcd},
		{Use: "__pod MACHINE [PROGRAM [ARG...]]", Args: cobra.MinimumNArgs(1), RunE: bootPod},
		{Use: "__rank PROGRAM [ARG...]", Args: cobra.MinimumNArgs(1), RunE: superviseRank},
	}
	for _, cmd := range commands {
		cmd.Hidden, cmd.DisableFlagParsing = true, true
	}
	return commands
}

func serveEtcd(cmd *cobra.Command, args []string) error {
	if os.Getpid() != 1 {
		return usageError("%s listens on every interface, so it runs only as the first process of a container", cmd.Name())
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	return etcdembed.ServeMember(ctx, "/data", args[0], args[1:])
}

// bootPod becomes the program, once it is on its machine. Without one it keeps the container up, for jobs to be started in.
func bootPod(cmd *cobra.Command, args []string) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	if len(args) == 1 {
		<-ctx.Done()
		return nil
	}
	if err := pod.AwaitMachine(ctx, args[0]); err != nil {
		return err
	}
	return syscall.Exec(args[1], args[1:], os.Environ())
}

func superviseRank(_ *cobra.Command, args []string) error {
	status, err := pod.Supervise(args)
	if status != 0 {
		return exitError{code: status}
	}
	return err
}
