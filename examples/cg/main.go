// Cg finds the steady temperature in a heated brick of two materials, by conjugate gradients.
//
//	muster run -n 4 --kill 2@1s ./examples/cg
//	muster run -n 4 --term 1@1s --respawn 1 ./examples/cg -parity 1
//	muster run -n 4 --checkpoints /tmp/cg --timeout 2s ./examples/cg; muster run -n 3 --checkpoints /tmp/cg ./examples/cg
//
// Each rank has a box of the brick. Every cell is computed alike wherever it lies, and the dot products are exact, so the
// checksum is that of a serial run: whatever the number of ranks, whoever dies, retires or joins, and however often the
// job is started again from its checkpoints. A rank retires on SIGTERM.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"math"
	"os"
	"os/signal"
	"syscall"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
	_ "github.com/muster-ft/muster/ft/resilient/s3" // for --checkpoints s3://bucket/prefix
)

// unfinished is the status of a process that SIGTERM ends. 0 would say that the work was done.
const unfinished = 128 + int(syscall.SIGTERM)

func main() {
	log.SetFlags(0)
	log.SetPrefix("cg: ")
	s, cfg := parseFlags()
	ctx := context.Background()
	warned, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	cfg.Retire = warned.Done()
	job, err := ft.Init(ctx, ft.WithDismissal(warned.Done()))
	if err == nil {
		err = s.run(ctx, job, cfg)
	}
	switch {
	case errors.Is(err, resilient.ErrAllRetired):
		log.Print(err)
		os.Exit(unfinished)
	case errors.Is(err, ft.ErrJobDone):
		log.Print("a spare stops waiting")
	case err != nil && !errors.Is(err, resilient.ErrRetired):
		log.Fatal(err)
	}
}

func parseFlags() (*solver, resilient.Config) {
	s, cfg := &solver{output: os.Stdout}, resilient.Config{}
	flag.IntVar(&s.Shape[2], "width", 84, "cells in a row")
	flag.IntVar(&s.Shape[1], "height", 84, "rows in a layer")
	flag.IntVar(&s.Shape[0], "depth", 84, "layers in the brick")
	flag.Float64Var(&s.Contrast, "contrast", 10, "how many times better the grains conduct than the rest")
	flag.Float64Var(&s.Tolerance, "tolerance", 1e-10, "the relative residual at which to stop")
	flag.IntVar(&s.Steps, "steps", 10000, "the most iterations")
	flag.IntVar(&s.interval, "checkpoint", 50, "iterations between checkpoints")
	flag.IntVar(&cfg.Copies, "copies", 4, "ranks that hold each part of a checkpoint")
	flag.IntVar(&cfg.Parity, "parity", 0, "survive this many losses by erasure coding, in place of -copies")
	flag.IntVar(&cfg.MaxRanks, "max-ranks", math.MaxInt32, "grow into waiting spares up to this size")
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		log.Fatalf("unexpected argument %q", flag.Arg(0))
	case min(s.Shape[0], s.Shape[1], s.Shape[2], s.interval) < 1 || s.Steps < 0:
		log.Fatal("need -width, -height, -depth and -checkpoint of at least 1, and -steps of at least 0")
	case !(s.Contrast >= 1e-12 && s.Contrast <= 1e12 && s.Tolerance >= 1e-30):
		log.Fatal("need -contrast between 1e-12 and 1e12, and -tolerance of at least 1e-30")
	}
	return s, cfg
}
