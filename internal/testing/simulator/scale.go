package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/testing/simulator/scenario"
)

// scaling is one large job at several sizes.
type scaling struct {
	scenario.Scale // but for its Members
	sizes          []int
	profiles       string
}

// mostGrowth bounds a member's calls and bytes to etcd in the largest job, against those in the smallest.
const mostGrowth = 1.5

func (s scaling) check() error {
	switch {
	case s.sizes == nil:
	case s.PerHost < 1 || s.Lost < 1:
		return errors.New("--per-host and --lose must be at least 1")
	case slices.Min(s.sizes) < 2*s.Lost:
		return fmt.Errorf("a job of %d cannot lose %d, which is more than half: lower --lose", slices.Min(s.sizes), s.Lost)
	case slices.Max(s.sizes) > roster.MaxMembers-s.Lost:
		return fmt.Errorf("a job has at most %d members, with its replacements", roster.MaxMembers)
	case s.Silent && s.Lost%s.PerHost != 0:
		return fmt.Errorf("--silent loses whole hosts, so --lose must be a multiple of %d", s.PerHost)
	}
	return nil
}

// report plays each size and prints its table. It fails if a member of the largest costs etcd too much more than one of the smallest.
func (s scaling) report(worker string, verbose bool, out io.Writer) error {
	sizes := slices.Compact(slices.Sorted(slices.Values(s.sizes)))
	totals := make([]scenario.Reading, len(sizes))
	for i, size := range sizes {
		s.Members = size
		var err error
		if totals[i], err = s.play(worker, verbose, out); err != nil {
			return fmt.Errorf("the job of %d members, with seed %d: %w", size, s.Seed, err)
		}
	}
	last := len(sizes) - 1
	if last == 0 {
		return nil
	}
	growth := func(small, large int) float64 {
		return float64(large) / float64(sizes[last]) / (float64(small) / float64(sizes[0]))
	}
	calls, bytes := growth(totals[0].Etcd.Calls, totals[last].Etcd.Calls), growth(totals[0].Etcd.Bytes, totals[last].Etcd.Bytes)
	fmt.Fprintf(out, "From %d members to %d, each one's calls to etcd grow %.2f times, and its bytes %.2f times.\n", sizes[0], sizes[last], calls, bytes)
	if max(calls, bytes) > mostGrowth {
		return fmt.Errorf("a member's load on etcd grows more than %v times", mostGrowth)
	}
	return nil
}

// play prints each phase as it ends, and returns the last reading.
func (s scaling) play(worker string, verbose bool, out io.Writer) (last scenario.Reading, err error) {
	encoded, _ := json.Marshal(s.Scale) // plain data cannot fail to encode
	cmd := exec.Command(worker, "-scale", string(encoded), "-profile", s.profiles, fmt.Sprint("-v=", verbose))
	// The ranks must not see the caller's MUSTER_ variables.
	cmd.Env, cmd.Stderr = []string{"GOMAXPROCS=1", "GOMEMLIMIT=" + os.Getenv("GOMEMLIMIT")}, os.Stderr
	output, err := cmd.StdoutPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		return last, err
	}
	fmt.Fprintf(out, "%d members, %d to a host, lose %d. For each member:\n", s.Members, s.PerHost, s.Lost)
	printRow(out, "", func(c column) string { return c.group })
	printRow(out, "", func(c column) string { return c.name })
	for readings := json.NewDecoder(output); ; {
		var r scenario.Reading
		if readings.Decode(&r) != nil {
			break // Wait says why
		}
		printRow(out, r.Phase, func(c column) string { return c.format(&last, &r, s.Members) })
		last = r
	}
	if err := cmd.Wait(); err != nil {
		return last, err
	}
	printRow(out, "in all", func(c column) string {
		if c.level {
			return ""
		}
		return c.format(&scenario.Reading{}, &last, s.Members)
	})
	fmt.Fprintln(out)
	return last, nil
}

// column is one figure of a phase.
type column struct {
	group, name string
	read        func(*scenario.Reading) int
	// A level is given as it stands at the phase's end, and any other figure as its increase. One that is whole is
	// the job's, and any other is divided among the members.
	level, whole bool
}

var columns = []column{
	{group: "etcd:", name: "calls", read: func(r *scenario.Reading) int { return r.Etcd.Calls }},
	{name: "bytes", read: func(r *scenario.Reading) int { return r.Etcd.Bytes }},
	{name: "events", read: func(r *scenario.Reading) int { return r.Etcd.Events }},
	{name: "keys", read: func(r *scenario.Reading) int { return r.Etcd.Visited }},
	{name: "renewals", read: func(r *scenario.Reading) int { return r.Etcd.Renewals }},
	{group: "control:", name: "messages", read: func(r *scenario.Reading) int { return r.Rails.Control }},
	{name: "bytes", read: func(r *scenario.Reading) int { return r.Rails.ControlBytes }},
	{name: "relays", read: func(r *scenario.Reading) int { return r.Rails.Relays }},
	{group: "rails:", name: "bytes", read: func(r *scenario.Reading) int { return r.Rails.Bytes }},
	{name: "dials", read: func(r *scenario.Reading) int { return r.Rails.Dials }},
	{name: "links", level: true, read: func(r *scenario.Reading) int { return r.Links }},
	{name: "most", level: true, whole: true, read: func(r *scenario.Reading) int { return r.MostLinks }},
	{group: "memory:", name: "KiB", level: true, read: func(r *scenario.Reading) int { return r.Memory >> 10 }},
	{group: "job:", name: "sim. ms", whole: true, read: func(r *scenario.Reading) int { return int(r.Elapsed.Milliseconds()) }},
	{name: "CPU ms", whole: true, read: func(r *scenario.Reading) int { return int(r.CPU.Milliseconds()) }},
}

func (c column) format(before, after *scenario.Reading, members int) string {
	figure := c.read(after)
	if !c.level {
		figure -= c.read(before)
	}
	switch each := float64(figure) / float64(members); {
	case c.whole:
		return fmt.Sprint(figure)
	case each < 100:
		return fmt.Sprintf("%.1f", each)
	default:
		return fmt.Sprintf("%.0f", each)
	}
}

func printRow(out io.Writer, title string, cell func(column) string) {
	row := fmt.Sprintf("%-13s", title)
	for _, c := range columns {
		row += fmt.Sprintf(" %8s", cell(c))
	}
	fmt.Fprintln(out, strings.TrimRight(row, " "))
}
