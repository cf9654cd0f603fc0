package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/tool/campaign/cluster"
	"github.com/muster-ft/muster/internal/tool/campaign/nemesis"
	"github.com/muster-ft/muster/internal/tool/launch"
)

// programFlags are those of muster chaos that are about a user's program.
type programFlags struct {
	layout          cluster.Layout
	after           time.Duration
	exports, inputs []string
	answerFlags
}

func (f *programFlags) define(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.VarP(countFlag(&f.layout.Ranks, cluster.Standard.Ranks), "np", "n", "run the program as `N` ranks")
	flags.Var(countFlag(&f.layout.Machines, cluster.Standard.Machines), "machines", "deal its ranks to `N` machines in turn")
	flags.Var(durationFlag(&f.after, 0), "after", "strike `DURATION` after its job has formed (default: in the first half of its work)")
	flags.StringArrayVarP(&f.exports, "export", "x", nil, "give it a variable, as `VAR[=VALUE]`; repeatable")
	flags.StringArrayVar(&f.inputs, "input", nil, "give it the file or directory at `PATH` to read; repeatable")
	f.answerFlags.define(cmd)
}

// typed returns the flags that were given, each followed by its value.
func (f *programFlags) typed(cmd *cobra.Command) (words []string) {
	for _, flag := range []struct {
		name   string
		values []string
	}{
		{"np", []string{strconv.Itoa(f.layout.Ranks)}}, {"machines", []string{strconv.Itoa(f.layout.Machines)}},
		{"after", []string{f.after.String()}}, {"export", f.exports}, {"input", f.inputs},
		{"compare", f.compare}, {"ignore", f.ignore}, {"expect", f.expect},
	} {
		for _, value := range flag.values {
			if cmd.Flags().Changed(flag.name) {
				words = append(words, "--"+flag.name, value)
			}
		}
	}
	return words
}

// read returns nil if no program is named.
func (f *programFlags) read(cmd *cobra.Command, args []string) (*nemesis.Program, error) {
	if len(args) == 0 {
		if words := f.typed(cmd); len(words) > 0 {
			return nil, usageError("%s is for a program of your own: name one after the flags", words[0])
		}
		return nil, nil
	}
	// One fault has the name of a program in PATH, and "--fault kill, pause" leaves a name over.
	if names := settings.List(args[0]); len(names) > 0 && cmd.ArgsLenAtDash() != 0 {
		if _, err := nemesis.Select(names); err == nil {
			return nil, usageError("unexpected argument %q: name faults with --fault, in one word or in quotes, and a program as ./%[1]s", args[0])
		}
	}
	switch l := f.layout; {
	case cmd.Flags().Changed("source"):
		return nil, usageError("--source is for the built-in workload: leave it out, or the program")
	case l.Ranks < 2 || l.Ranks > cluster.MaxRanks:
		return nil, usageError("-n: %d is not between 2 and %d", l.Ranks, cluster.MaxRanks)
	case l.Machines < 2 || l.Machines > l.Ranks:
		return nil, usageError("--machines: %d is not between 2 and the number of ranks, %d", l.Machines, l.Ranks)
	}
	p := &nemesis.Program{Args: args[1:], Layout: f.layout}
	if cmd.Flags().Changed("after") {
		p.After = &f.after
	}
	err := errors.Join(
		readEach(&p.Env, "export", f.exports, containerVariable),
		readEach(&p.Inputs, "input", f.inputs, inputPath),
		f.readAnswer(&p.Answer),
	)
	if err != nil {
		return nil, usageError("%v", err)
	}
	return p, nil
}

// readEach refuses an empty value, which an unset shell variable leaves, and which would match anything.
func readEach[T any](values *[]T, flag string, texts []string, read func(string) (T, error)) error {
	for _, text := range texts {
		if strings.TrimSpace(text) == "" {
			return fmt.Errorf("--%s: its value is empty", flag)
		}
		value, err := read(text)
		if err != nil {
			return fmt.Errorf("--%s: %w", flag, err)
		}
		*values = append(*values, value)
	}
	return nil
}

// containerVariable looks a bare name up here, since containers inherit nothing.
func containerVariable(spec string) (string, error) {
	name, value, assigned := strings.Cut(spec, "=")
	if name = strings.TrimSpace(name); !assigned {
		value, assigned = os.LookupEnv(name)
	}
	switch {
	case name == "":
		return "", fmt.Errorf("%q is not VAR or VAR=VALUE", spec)
	case slices.Contains([]string{"MUSTER_JOB", "MUSTER_RANK", "MUSTER_SIZE", "MUSTER_ETCD", "MUSTER_SPARE"}, name):
		return "", fmt.Errorf("%s cannot be set: each run has its own job and etcd, and -n gives the number of ranks", name)
	case !assigned:
		return "", fmt.Errorf("%s is not set here: give it as %[1]s=VALUE", name)
	}
	return name + "=" + value, nil
}

func inputPath(path string) (string, error) {
	if !filepath.IsLocal(path) {
		return "", fmt.Errorf("%s is not a relative path below the working directory, which is where the ranks will find it", path)
	}
	_, err := os.Stat(path)
	return path, err
}

// findExecutables builds the program under dir, if it must.
func findExecutables(ctx context.Context, p *nemesis.Program, name, dir string) (err error) {
	if p.Path, err = launch.Executable(ctx, name, dir); err == nil {
		err = cluster.CheckExecutable(p.Path)
	}
	if err != nil {
		return usageError("%v", err)
	}
	p.Muster, err = os.Executable()
	return err
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellWords joins words so that a shell would split them again.
func shellWords(words []string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
