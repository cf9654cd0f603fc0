package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by the linker in a release.
var version string

// describeBuild falls back on what the go command recorded: a module's version, or a commit.
func describeBuild() string {
	recorded := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok {
		recorded = cmp.Or(info.Main.Version, recorded)
	}
	return fmt.Sprintf("%s %s %s/%s", cmp.Or(version, recorded), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version of Muster, of Go, and the platform",
		Example: "  muster version",
		Args:    noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "muster", describeBuild())
			return err
		},
		ValidArgsFunction: cobra.NoFileCompletions,
	}
}
