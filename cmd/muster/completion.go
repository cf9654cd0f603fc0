package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/tool/bench"
	"github.com/muster-ft/muster/internal/tool/campaign/nemesis"
)

const completionExamples = `  source <(muster completion bash)
  muster completion zsh > "${fpath[1]}/_muster"
  muster completion fish > ~/.config/fish/completions/muster.fish`

func completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "completion bash|zsh|fish",
		Short:     "Print a script that completes commands, flags and their values",
		Long:      "Completion prints a script for your shell to load. Bash also needs its package bash-completion.",
		Example:   completionExamples,
		ValidArgs: []string{"bash", "zsh", "fish"},
		RunE: func(cmd *cobra.Command, args []string) error {
			switch root, out := cmd.Root(), cmd.OutOrStdout(); strings.ToLower(strings.Join(args, " ")) {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			case "fish":
				return root.GenFishCompletion(out, true)
			}
			return usageError("completion takes the name of one shell: bash, zsh or fish")
		},
	}
}

// completeValues teaches the commands the names that their flags and arguments take.
func completeValues(root *cobra.Command) {
	var benchmarks, faults []string
	for _, b := range bench.All {
		benchmarks = append(benchmarks, cobra.CompletionWithDesc(b.Name, b.Summary))
	}
	for _, b := range bench.OnDevice {
		if choice := cobra.CompletionWithDesc(b.Name, b.Summary); !slices.Contains(benchmarks, choice) {
			benchmarks = append(benchmarks, choice)
		}
	}
	for _, s := range nemesis.Scenarios {
		faults = append(faults, s.Name)
	}
	lists := map[string][]string{"transport": settings.Transports(), "fault": append(faults, nemesis.Groups...)}
	for _, cmd := range root.Commands() {
		for flag, names := range lists {
			_ = cmd.RegisterFlagCompletionFunc(flag, completeList(names)) // fails where there is no such flag
		}
		if cmd.Name() == "bench" {
			cmd.ValidArgsFunction = cobra.FixedCompletions(benchmarks, cobra.ShellCompDirectiveNoFileComp)
			_ = cmd.RegisterFlagCompletionFunc("device", cobra.FixedCompletions(driverNames, cobra.ShellCompDirectiveNoFileComp))
		}
	}
}

// completeList completes the last item of a comma-separated list.
func completeList(names []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) (choices []string, _ cobra.ShellCompDirective) {
		earlier := typed[:strings.LastIndex(typed, ",")+1]
		for _, name := range names {
			if strings.HasPrefix(earlier+name, typed) {
				choices = append(choices, earlier+name)
			}
		}
		return choices, cobra.ShellCompDirectiveNoFileComp
	}
}
