// Package mpiexec reads the command lines that people write for Open MPI's mpirun and MPICH's Hydra.
// docs/launcher.md lists what becomes of each flag.
package mpiexec

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-ft/muster/internal/tool/launch"
	"github.com/muster-ft/muster/internal/tool/launch/binding"
)

// Line is what a command line asks for.
type Line struct {
	Help, Version bool
	// RunFlags are for muster run, and include the total number of ranks.
	RunFlags             []string
	Apps                 []launch.App
	NoInput, MergeOutput bool
}

// A Lookup gives the long name of a flag of muster run, or "", and says whether it takes a value.
type Lookup func(name string) (long string, takesValue bool)

// segment is the part of a line that is about one program.
type segment struct {
	launch.App
	path  string // searched before PATH
	slots int    // of the hosts that it names
}

type parser struct {
	Line
	lookup   Lookup
	rest     []string
	segments []segment
	current  segment
	// defaults are flags for muster run that those which were typed override.
	defaults      []string
	perHost       int
	slots         int
	bind, threads bool
	filesRead     int
}

// Parse reads the arguments, and the files that they name.
func Parse(args []string, lookup Lookup) (Line, error) {
	p := &parser{lookup: lookup, rest: args}
	if timeout := strings.TrimSpace(os.Getenv("MPIEXEC_TIMEOUT")); timeout != "" && timeout != "-1" {
		p.defaults = append(p.defaults, "--timeout="+timeout)
	}
	for more := true; more; {
		verbatim, err := p.readFlags()
		if err != nil || p.Help || p.Version {
			return p.Line, err
		}
		if more, err = p.readProgram(verbatim); err != nil {
			return Line{}, err
		}
	}
	err := p.finish()
	return p.Line, err
}

// readFlags stops at a program. After "--", all the rest is that program's.
func (p *parser) readFlags() (verbatim bool, err error) {
	for len(p.rest) > 0 && strings.HasPrefix(p.rest[0], "-") && !p.Help && !p.Version {
		word := p.rest[0]
		if p.rest = p.rest[1:]; word == "--" {
			return true, nil
		}
		if err := p.readFlag(word); err != nil {
			return false, err
		}
	}
	return false, nil
}

func (p *parser) readFlag(word string) error {
	typed, value, assigned := strings.Cut(word, "=")
	name := strings.TrimLeft(typed, "-")
	if stem := strings.TrimRight(name, "0123456789"); stem != name && (stem == "n" || stem == "np") && !assigned {
		name, value, assigned = stem, name[len(stem):], true
	}
	f, known := p.find(name, assigned)
	switch {
	case !known:
		return fmt.Errorf("mpiexec has no %s (see mpiexec --help)", typed)
	case f.advice != "":
		return fmt.Errorf("mpiexec has no %s: %s", typed, f.advice)
	case assigned && f.values == 0:
		return fmt.Errorf("%s takes no value", typed)
	case assigned:
		p.rest = append([]string{value}, p.rest...)
	}
	if f.pair && len(p.rest) > 0 {
		if name, value, joined := strings.Cut(p.rest[0], "="); joined {
			p.rest = append([]string{name, value}, p.rest[1:]...)
		}
	}
	if len(p.rest) < f.values {
		return fmt.Errorf("%s lacks its value", typed)
	}
	values := p.rest[:f.values]
	if p.rest = p.rest[f.values:]; f.apply != nil {
		if err := f.apply(p, values); err != nil {
			return fmt.Errorf("%s: %w", typed, err)
		}
	}
	return nil
}

func (p *parser) find(name string, assigned bool) (flag, bool) {
	for _, f := range flags {
		if slices.Contains(strings.Fields(f.names), name) {
			return f, true
		}
	}
	long, takesValue := p.lookup(name)
	if takesValue || assigned {
		return flag{values: 1, apply: asRunFlag(long)}, long != ""
	}
	return flag{apply: asRunFlag(long)}, long != ""
}

func (p *parser) readProgram(verbatim bool) (more bool, err error) {
	words := p.rest
	if colon := slices.Index(words, ":"); colon >= 0 && !verbatim {
		words, p.rest, more = words[:colon], words[colon+1:], true
	}
	if len(words) == 0 {
		return false, errors.New(`no program to run: try mpiexec -n N PROGRAM, or put -- before a program that has ":" among its arguments`)
	}
	p.current.Program, p.current.Args = words[0], words[1:]
	p.segments, p.current = append(p.segments, p.current), segment{}
	return more, nil
}

func (p *parser) finish() error {
	total := 0
	for _, s := range p.segments {
		if s.Ranks == 0 {
			s.Ranks = p.defaultRanks(s)
		}
		if err := s.locate(); err != nil {
			return err
		}
		p.Apps, total = append(p.Apps, s.App), total+s.Ranks
	}
	// Scripts ask for binding on machines of any size, and nothing but speed depends on it.
	if p.bind {
		if _, err := binding.Shares(total + p.spares()); err == nil {
			p.defaults = append(p.defaults, "--bind")
		}
	}
	p.RunFlags = slices.Concat(p.defaults, p.RunFlags, []string{fmt.Sprint("--np=", total)})
	return nil
}

func (p *parser) defaultRanks(s segment) int {
	if len(p.segments) > 1 {
		return cmp.Or(s.slots, 1)
	}
	return cmp.Or(p.perHost, s.slots, p.slots, p.processors())
}

func (p *parser) spares() (n int) {
	for _, word := range p.RunFlags {
		if value, found := strings.CutPrefix(word, "--spares="); found {
			n, _ = strconv.Atoi(strings.TrimSpace(value)) // muster run reports a bad one
		}
	}
	return max(n, 0)
}
