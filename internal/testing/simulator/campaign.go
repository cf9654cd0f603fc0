package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"sync"

	"github.com/muster-ft/muster/internal/testing/simulator/scenario"
)

// campaign is a range of seeds, and how to play them.
type campaign struct {
	worker       string // the translated program
	first, runs  uint64
	workers      int
	program, bug string
	verbose      bool
	coverDir     string
}

// play hands each result to take, one at a time and in no fixed order, until that returns false.
func (c campaign) play(take func(scenario.Result) (more bool)) error {
	var mu sync.Mutex
	next, end := c.first, c.first+c.runs
	exchange := func(result *scenario.Result) (seed uint64, more bool) {
		mu.Lock()
		defer mu.Unlock()
		if result != nil && !take(*result) || next >= end {
			end = next
			return 0, false
		}
		next++
		return next - 1, true
	}
	errs := make([]error, min(uint64(c.workers), c.runs))
	var workers sync.WaitGroup
	for i := range errs {
		workers.Go(func() { errs[i] = c.serve(exchange) })
	}
	workers.Wait()
	return errors.Join(errs...)
}

// serve runs one worker process, and trades each of its results for another seed.
func (c campaign) serve(exchange func(*scenario.Result) (seed uint64, more bool)) error {
	cmd := exec.Command(c.worker, "-program", c.program, "-bug", c.bug, fmt.Sprint("-v=", c.verbose))
	// The ranks must not see the caller's MUSTER_ variables.
	cmd.Env, cmd.Stderr = []string{"GOMAXPROCS=1", "GOCOVERDIR=" + c.coverDir}, os.Stderr
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, cmd.Start()); err != nil {
		return err
	}
	results := json.NewDecoder(output)
	for seed, more := exchange(nil); more; {
		var result scenario.Result
		if fmt.Fprintln(input, seed); results.Decode(&result) != nil {
			return fmt.Errorf("the worker has crashed (%w); replay with %s", cmd.Wait(), c.replay(seed))
		}
		seed, more = exchange(&result)
	}
	return errors.Join(input.Close(), cmd.Wait())
}

func (c campaign) replay(seed uint64) string {
	command := fmt.Sprintf("go run ./internal/testing/simulator -v --seed %d", seed)
	if c.program != "" {
		command += " --program " + c.program
	}
	if c.bug != "" {
		command += " --bug " + c.bug
	}
	return command
}

// report plays the seeds, and prints each failure and a summary. Equal campaigns have equal digests.
func (c campaign) report(out io.Writer) error {
	const mostFailures = 20
	var runs, faulty, failures, steps, verdicts int
	var digest uint64
	faults := map[string]int{}
	err := c.play(func(r scenario.Result) bool {
		runs, faulty, steps, verdicts, digest = runs+1, faulty+min(1, len(r.Faults)), steps+r.Steps, verdicts+r.Verdicts, digest^r.Digest
		for _, name := range r.Faults {
			faults[name]++
		}
		if r.Failure != "" {
			failures++
			fmt.Fprintf(out, "seed %d, after %q: %s\n\treplay with %s\n", r.Seed, r.Faults, r.Failure, c.replay(r.Seed))
		}
		return failures < mostFailures
	})
	fmt.Fprintf(out, "%d runs, %d with faults, %d failed; %d steps, %d verdicts, digest %016x\n", runs, faulty, failures, steps, verdicts, digest)
	for _, name := range slices.Sorted(maps.Keys(faults)) {
		fmt.Fprintf(out, "%9d %s\n", faults[name], name)
	}
	if failures > 0 {
		err = cmp.Or(err, fmt.Errorf("%d runs failed", failures))
	}
	return err
}
