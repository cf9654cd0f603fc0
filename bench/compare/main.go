// Compare runs `muster bench` and its C twins on Open MPI in turn, and prints how their times compare.
//
//	sudo bench/setup.sh
//	go run ./bench/compare [-rows REGEXP] [-rounds N] [-peers ompi4,ompi5]
//
// The table goes to standard output as Markdown, and progress to standard error. The exit status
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
	"strings"
	"syscall"
	"time"
)

var (
	rowPattern = flag.String("rows", "", "run only the rows whose names match this `regexp`")
	rounds     = flag.Int("rounds", 5, "how many times each row runs on each contender")
	peerNames  = flag.String("peers", "ompi4,ompi5", "comma-separated `list` of peers; empty for none")
	scale      = flag.Float64("scale", 1, "multiply the iterations of every row by this")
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
	rows, err := selectRows(*rowPattern)
	if err != nil {
		return err
	}
	if *list {
		for _, r := range rows {
			fmt.Printf("%-22s %d ranks  %s\n", r.name, r.ranks, strings.Join(r.arguments(*scale), " "))
		}
		return nil
	}
	contenders, err := selectContenders(*peerNames, *ompi5Tree)
	if err != nil {
		return err
	}

	l, err := newLab(ctx, *timeout, *verbose)
	if err != nil {
		return err
	}
	defer l.close()
	var titles []string
	for _, c := range contenders {
		title, err := c.build(ctx, l)
		if err != nil {
			return err
		}
		titles = append(titles, title)
	}

	results, err := measure(rows, contenders, *rounds, func(r row, c contender) (float64, error) {
		output, err := c.run(ctx, l, r, r.arguments(*scale))
		if err != nil {
			return 0, cmp.Or(ctx.Err(), err)
		}
		return r.parse(output)
	})
	fmt.Print(formatTable(titles, results), formatLegend(*rounds))
	return err
}
