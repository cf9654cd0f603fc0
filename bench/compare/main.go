// Compare runs `muster bench` and its twins on Open MPI, MPICH and a plain net.Conn in turn, and prints
// how their times compare.
//
//	sudo bench/setup.sh
//	go run ./bench/compare
//	go run ./bench/compare -rows shm-latency -rounds 3
//	go run ./bench/compare -sets all -peers ob1,ucx,mpich,netconn -plots plots
//
// With no flags it runs the rows that have a target against Open MPI with ob1.
// The report goes to standard output as Markdown, and progress to standard error. The exit status
// says whether every run worked, not whether the targets were met.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

var (
	setNames = flag.String("sets", "", "comma-separated `list` from targets, namespaces, scaling, sweep, others and libmpi, or all\n"+
		"(default: all with -rows, and else the first two)")
	rowPattern = flag.String("rows", "", "run only the rows whose names match this `regexp`")
	peerNames  = flag.String("peers", "ob1", "comma-separated `list` from ompi4, ompi5, ob1 (both), ucx, mpich and netconn; empty for none")
	rounds     = flag.Int("rounds", 5, "how many times each row runs on each contender")
	scale      = flag.Float64("scale", 1, "multiply the iterations of every row by this")
	plotDir    = flag.String("plots", "", "write SVG plots into this `directory`")
	profileDir = flag.String("cpuprofile", "", "write the CPU profiles of Muster's ranks in the last round to `directory`/ROW")
	timeout    = flag.Duration("timeout", time.Minute, "limit for one run")
	list       = flag.Bool("list", false, "print the rows and their arguments, and run nothing")
	verbose    = flag.Bool("v", false, "print every command")
	ompi5Tree  = flag.String("ompi5", cmp.Or(os.Getenv("MUSTER_OMPI5"), "/var/cache/muster/ompi5"),
		"`directory` where bench/setup.sh put Open MPI 5")
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("compare: ")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: choose rows with -rows", flag.Arg(0))
	}
	if *rounds < 1 || *scale <= 0 || *timeout <= 0 {
		return errors.New("-rounds, -scale and -timeout must be positive")
	}
	defaultSets := "targets,namespaces"
	if *rowPattern != "" {
		defaultSets = "all"
	}
	rows, err := selectRows(cmp.Or(*setNames, defaultSets), *rowPattern)
	if err != nil {
		return err
	}
	if *list {
		for _, r := range rows {
			fmt.Printf("%-8s %-22s %2d ranks  %s\n", r.set, r.name, r.ranks, strings.Join(r.arguments(*scale), " "))
		}
		return nil
	}
	if err := errors.Join(prepareDirectory(plotDir), prepareDirectory(profileDir)); err != nil {
		return err
	}
	ours := muster{profiles: *profileDir, inC: slices.ContainsFunc(rows, func(r row) bool { return r.set == libmpi })}
	contenders, err := selectContenders(ours, *peerNames, *ompi5Tree)
	if err != nil {
		return err
	}
	return compare(ctx, rows, contenders)
}

// prepareDirectory makes the one that a flag names, before minutes are spent, and makes the name absolute.
func prepareDirectory(name *string) (err error) {
	if *name == "" {
		return nil
	}
	if *name, err = filepath.Abs(*name); err != nil {
		return err
	}
	return os.MkdirAll(*name, 0o755)
}

func compare(ctx context.Context, rows []row, contenders []contender) error {
	l, err := newLab(ctx, *timeout, *verbose)
	if err != nil {
		return err
	}
	defer l.close()
	var p report
	if slices.ContainsFunc(rows, func(r row) bool { return r.transport == veth }) {
		if p.congestionControl, err = l.congestionControl(ctx); err != nil {
			return err
		}
	}
	for _, c := range contenders {
		title, err := c.build(ctx, l)
		if err != nil {
			return err
		}
		p.columns = append(p.columns, column{c.name(), title})
	}
	description := describeRun(ctx, l, p.columns, *rounds)

	start := time.Now()
	var runErr error
	p.results, runErr = measure(rows, contenders, *rounds, func(r row, c contender) ([]float64, error) {
		return l.measure(ctx, r, c, *scale)
	})
	log.Printf("measured for %v", time.Since(start).Round(time.Second))
	if *plotDir != "" {
		p.images, err = p.writePlots(*plotDir, filepath.Join(l.module, "docs"))
	}
	fmt.Print(description, p.markdown())
	return errors.Join(runErr, err)
}
