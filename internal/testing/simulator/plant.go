package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/muster-ft/muster/internal/testing/simulator/scenario"
	"github.com/muster-ft/muster/internal/testing/simulator/translate"
)

// bug is a mistake that the simulator must catch. All are compiled into one worker, which switches on one.
type bug struct {
	name    string
	program string // the kind of job that shows it
	file    string
	// wrong takes the place of right, which the file has once. In it BUG is true while the bug is on, and RIGHT is right.
	right, wrong string
}

func bugNames() (names []string) {
	for _, b := range bugs {
		names = append(names, b.name)
	}
	return names
}

func plant(files []translate.File, bugs []bug) (err error) {
	for _, b := range bugs {
		i := slices.IndexFunc(files, func(f translate.File) bool { return f.Package+"/"+f.Name == module+b.file })
		if i < 0 || bytes.Count(files[i].Text, []byte(b.right)) != 1 {
			err = errors.Join(err, fmt.Errorf("bug %s: %s does not have %q once", b.name, b.file, b.right))
			continue
		}
		wrong := strings.NewReplacer("BUG", fmt.Sprintf("(_sched.Bug == %q)", b.name), "RIGHT", b.right).Replace(b.wrong)
		files[i].Text = bytes.Replace(files[i].Text, []byte(b.right), []byte(wrong), 1)
	}
	return err
}

// hunt looks for the first seed that shows each bug. That seed must fail again in the same way, and pass without the bug.
func (c campaign) hunt(bugs []bug, out io.Writer) (err error) {
	const mostRuns = 50_000
	for _, b := range bugs {
		c.bug, c.program, c.runs = b.name, b.program, mostRuns
		caught, huntErr := c.firstFailure()
		if huntErr == nil {
			huntErr = c.confirm(caught)
		}
		if huntErr != nil {
			err = errors.Join(err, fmt.Errorf("bug %s: %w", b.name, huntErr))
			continue
		}
		symptom, _, _ := strings.Cut(caught.Failure, "\n")
		fmt.Fprintf(out, "%-28s %-12s seed %-5d %.110s\n", b.name, b.program, caught.Seed, symptom)
	}
	return err
}

// firstFailure returns the zero Result if there is none.
func (c campaign) firstFailure() (first scenario.Result, err error) {
	err = c.play(func(r scenario.Result) bool {
		if r.Failure != "" && (first.Failure == "" || r.Seed < first.Seed) {
			first = r
		}
		return first.Failure == ""
	})
	return first, err
}

func (c campaign) confirm(caught scenario.Result) error {
	if caught.Failure == "" {
		return fmt.Errorf("it was not caught in %d runs", c.runs)
	}
	c.first, c.runs = caught.Seed, 1
	again, err := c.firstFailure()
	if err != nil || again.Digest != caught.Digest {
		return errors.Join(err, fmt.Errorf("seed %d does not replay", caught.Seed))
	}
	c.bug = ""
	innocent, err := c.firstFailure()
	if innocent.Failure != "" {
		return fmt.Errorf("seed %d fails without it: %s", caught.Seed, innocent.Failure)
	}
	return err
}
