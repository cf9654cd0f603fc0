package main

import (
	"runtime"
	"strings"
	"testing"
)

func answerTo(args ...string) (string, error) {
	var out strings.Builder
	root := rootCommand()
	root.SetOut(&out)
	root.SetErr(&out)
	root.SetArgs(args)
	err := root.Execute()
	return out.String(), err
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	root := rootCommand()
	for _, cmd := range append(root.Commands(), root) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			if _, args, ok := strings.Cut(line, "muster "); ok {
				found, rest, err := rootCommand().Find(strings.Fields(args))
				if err == nil {
					found.InitDefaultHelpFlag()
					err = found.ParseFlags(rest)
				}
				if err != nil {
					t.Errorf("%q: %v", line, err)
				}
			}
		}
	}
}

func TestVersionAndCompletion(t *testing.T) {
	for args, want := range map[string]string{
		"version":                          runtime.Version() + " " + runtime.GOOS + "/" + runtime.GOARCH + "\n",
		"--version":                        "muster " + describeBuild() + "\n",
		"completion bash":                  "__start_muster",
		"completion zsh":                   "#compdef muster",
		"completion Fish":                  "complete -c muster",
		"__complete ver":                   "version\t",
		"__complete bench lat":             "latency\t",
		"__complete bench cop":             "copy\t",
		"__complete bench --device c":      "cuda\n",
		"__complete run --transport shm,t": "shm,tcp\n",
		"__complete chaos --fault kil":     "kill\n",
	} {
		if got, err := answerTo(strings.Fields(args)...); err != nil || !strings.Contains(got, want) {
			t.Errorf("muster %s: want %q, got %v and %q", args, want, err, got)
		}
	}
	for _, args := range []string{"version now", "completion", "completion csh", "completion bash zsh"} {
		if _, err := answerTo(strings.Fields(args)...); err == nil {
			t.Errorf("muster %s is accepted", args)
		}
	}
}
