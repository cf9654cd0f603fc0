package mpiexec

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/tool/launch/binding"
)

// A flag with advice is refused. One with neither that nor apply asks for what happens anyway, or tunes what Muster lacks.
type flag struct {
	names  string
	values int
	pair   bool // its two values may be written NAME=VALUE
	apply  func(p *parser, values []string) error
	advice string
}

var flags = []flag{
	{names: "h help", apply: func(p *parser, _ []string) error { p.Help = true; return nil }},
	{names: "V version info", apply: func(p *parser, _ []string) error { p.Version = true; return nil }},
	{names: "n np c", values: 1, apply: func(p *parser, v []string) (err error) { p.current.Ranks, err = count(v[0]); return }},
	{names: "N ppn perhost npernode", values: 1, apply: func(p *parser, v []string) (err error) { p.perHost, err = count(v[0]); return }},
	{names: "pernode", apply: func(p *parser, _ []string) error { p.perHost = 1; return nil }},
	{names: "use-hwthread-cpus", apply: func(p *parser, _ []string) error { p.threads = true; return nil }},
	{names: "H host hosts", values: 1, apply: (*parser).hosts},
	{names: "f hostfile machinefile default-hostfile", values: 1, apply: (*parser).hostFile},
	{names: "app configfile", values: 1, apply: (*parser).appFile},

	{names: "x export", values: 1, apply: func(p *parser, v []string) error { return p.export(v[0], len(p.segments) == 0) }},
	{names: "env", values: 2, pair: true, apply: func(p *parser, v []string) error { return p.export(v[0]+"="+v[1], false) }},
	{names: "genv", values: 2, pair: true, apply: func(p *parser, v []string) error { return p.export(v[0]+"="+v[1], true) }},
	{names: "wd wdir", values: 1, apply: func(p *parser, v []string) error { p.current.Dir = v[0]; return nil }},
	{names: "path", values: 1, apply: func(p *parser, v []string) error { p.current.path = v[0]; return nil }},

	{names: "l prepend-rank", apply: asRunFlag("tag-output")},
	{names: "output-filename", values: 1, apply: asRunFlag("output-dir")},
	{names: "output", values: 1, apply: (*parser).output},
	{names: "merge-stderr-to-stdout", apply: func(p *parser, _ []string) error { p.MergeOutput = true; return nil }},
	{names: "stdin", values: 1, apply: (*parser).input},

	{names: "bind-to", values: 1, apply: func(p *parser, v []string) error { p.bind = !strings.HasPrefix(v[0], "none"); return nil }},
	{names: "bind-to-core bind-to-socket", apply: func(p *parser, _ []string) error { p.bind = true; return nil }},
	{names: "map-by", values: 1, apply: (*parser).mapBy},
	{names: "mca gmca omca prtemca pmixmca", values: 2, apply: (*parser).parameter},
	{names: "iface", values: 1, apply: func(p *parser, v []string) error { return p.export("MUSTER_INTERFACES="+v[0], true) }},

	{names: "oversubscribe nooversubscribe allow-run-as-root enable-recovery disable-auto-cleanup continuous envall genvall " +
		"q quiet v verbose noprefix bynode byslot bycore bind-to-none report-bindings display-map display-allocation " +
		"print-all-exitcodes report-state-on-timeout get-stack-traces"},
	{names: "with-ft rank-by prefix envlist genvlist launcher bootstrap rmk display report-uri tune am", values: 1},

	{names: "nolocal launch-agent launcher-exec rankfile rf", advice: severalHosts},
	{names: "npersocket soft arch", advice: "give the number of ranks with -n"},
	{names: "max-restarts", advice: "use --respawn"},
	{names: "cpu-set cpu-list", advice: "start mpiexec under taskset, and give --bind-to core"},
	{names: "cpus-per-proc cpus-per-rank", advice: "--bind-to core gives each rank an equal share of the cores"},
	{names: "envnone genvnone", advice: "ranks inherit every variable, so start mpiexec under env -i"},
	{names: "outfile-pattern errfile-pattern prepend-pattern timestamp-output xml xterm", advice: outputAdvice},
}

const outputAdvice = "use --output-dir DIR for files, or --tag-output"

func asRunFlag(name string) func(*parser, []string) error {
	return func(p *parser, values []string) error {
		p.RunFlags = append(p.RunFlags, strings.Join(append([]string{"--" + name}, values...), "="))
		return nil
	}
}

func count(text string) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < 1 || n > settings.MaxSize {
		return 0, fmt.Errorf("%q is not a number of ranks from 1 to %d", text, settings.MaxSize)
	}
	return n, nil
}

func (p *parser) processors() int {
	if p.threads {
		return runtime.NumCPU()
	}
	return binding.Cores()
}

// export gives Muster's own variables to every program, since the ranks of a job must agree on them.
func (p *parser) export(entry string, global bool) error {
	name, _, assigned := strings.Cut(entry, "=")
	switch {
	case global || name == "" || strings.HasPrefix(name, "MUSTER_"):
		p.RunFlags = append(p.RunFlags, "--export="+entry)
	case assigned:
		p.current.Env = append(p.current.Env, entry)
	}
	return nil
}

func (p *parser) input(values []string) error {
	if p.NoInput = values[0] == "none"; !p.NoInput && values[0] != "0" {
		return errors.New("standard input goes to rank 0, or to none")
	}
	return nil
}

// output reads the directives of Open MPI 5.
func (p *parser) output(values []string) error {
	for directive := range strings.SplitSeq(values[0], ",") {
		switch name, dir, _ := strings.Cut(directive, "="); strings.ToLower(name) {
		case "tag":
			p.RunFlags = append(p.RunFlags, "--tag-output")
		case "merge", "merge-stderr-to-stdout":
			p.MergeOutput = true
		case "dir", "directory":
			p.RunFlags = append(p.RunFlags, "--output-dir="+strings.TrimSuffix(dir, ":nocopy"))
		default:
			return fmt.Errorf("there is no %q: %s", directive, outputAdvice)
		}
	}
	return nil
}

// mapBy takes from a mapping what matters on one host, which is the number of ranks.
func (p *parser) mapBy(values []string) (err error) {
	parts := strings.Split(strings.ToLower(values[0]), ":")
	if len(parts) >= 3 && parts[0] == "ppr" && parts[2] == "node" {
		p.perHost, err = count(parts[1])
	}
	p.threads = p.threads || slices.Contains(parts, "hwtcpus")
	return err
}

// parameter follows the choice of Open MPI's byte transports. Its other parameters tune parts that Muster does not have.
func (p *parser) parameter(values []string) error {
	if values[0] != "btl" {
		return nil
	}
	list, excluded := strings.CutPrefix(values[1], "^")
	named := func(names ...string) bool {
		return slices.ContainsFunc(strings.Split(list, ","), func(name string) bool { return slices.Contains(names, name) })
	}
	switch shm, tcp := named("sm", "vader") != excluded, named("tcp") != excluded; {
	case shm && !tcp:
		p.defaults = append(p.defaults, "--transport=shm")
	case tcp && !shm:
		p.defaults = append(p.defaults, "--transport=tcp")
	}
	return nil
}

// appFile puts a file's lines, one for each program, after the rest of the command line.
func (p *parser) appFile(values []string) error {
	if p.filesRead++; p.filesRead > 1 {
		return errors.New("only one such file may be given")
	}
	lines, err := readLines(values[0])
	for i, words := range lines {
		if i > 0 {
			p.rest = append(p.rest, ":")
		}
		p.rest = append(p.rest, words...)
	}
	return err
}

// readLines gives the words of each line that has any, without comments.
func readLines(path string) (lines [][]string, err error) {
	text, err := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, words)
		}
	}
	return lines, err
}
