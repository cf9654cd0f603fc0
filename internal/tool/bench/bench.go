// Package bench measures Muster through its public API, as the OSU micro-benchmarks would, but with fresh data.
// The C programs in bench/twins do the same with MPI; a change of method belongs in both.
package bench

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/muster-ft/muster/ft"
)

// A Benchmark is one kind of measurement. It prints one table.
type Benchmark struct {
	Name    string
	Summary string
	Ranks   int // how many to launch when the user does not say
	Spares  int

	title   string
	columns []string
	solo    bool // it sends nothing, so one rank is enough
	// sizes is the default range. Where it is zero there is one row, labelled with the number of ranks.
	sizes        SizeRange
	elementBytes int
	small, large repeats // for messages up to smallMessageBytes, and for longer ones
	// measure returns a row's values at rank 0.
	measure measurement
}

type measurement func(ctx context.Context, t trial) ([]float64, error)

func collective(name, title, summary string, elementBytes int, measure measurement) Benchmark {
	return Benchmark{
		Name: name, Summary: summary, Ranks: 4, title: title + " Latency", columns: []string{"Size", "Avg Latency(us)"},
		sizes: SizeRange{elementBytes, 1 << 20}, elementBytes: elementBytes,
		small: repeats{100, 1000}, large: repeats{10, 100}, measure: measure,
	}
}

func oneSided(name, title, summary string, sizes SizeRange, measure measurement) Benchmark {
	b := Benchmark{
		Name: name, Summary: summary, Ranks: 2, title: title + " Latency", columns: []string{"Size", "Latency (us)"},
		sizes: sizes, elementBytes: 1, small: repeats{100, 10000}, large: repeats{10, 1000}, measure: measure,
	}
	if !b.sized() {
		b.columns[0] = "Ranks"
	}
	return b
}

// All lists the benchmarks in the order in which they run. Recovery is last because it costs a rank.
var All = []Benchmark{
	{
		Name: "latency", Summary: "half of a round trip between ranks 0 and 1", Ranks: 2,
		title: "Latency", columns: []string{"Size", "Latency (us)"},
		sizes: SizeRange{1, 4 << 20}, elementBytes: 1,
		small: repeats{100, 10000}, large: repeats{10, 1000}, measure: measureLatency,
	},
	{
		Name: "bandwidth", Summary: "bytes a second from rank 0 to rank 1, up to 64 messages in flight", Ranks: 2,
		title: "Bandwidth", columns: []string{"Size", "Bandwidth (MB/s)"},
		sizes: SizeRange{1, 4 << 20}, elementBytes: 1,
		small: repeats{10, 100}, large: repeats{2, 20}, measure: measureBandwidth,
	},
	{
		Name: "rate", Summary: "the same stream, in messages a second", Ranks: 2,
		title: "Message Rate", columns: []string{"Size", "MB/s", "Messages/s"},
		sizes: SizeRange{1, 4 << 20}, elementBytes: 1,
		small: repeats{10, 100}, large: repeats{2, 20}, measure: measureRate,
	},
	collective("ring", "Ring Exchange", "Irecv from the previous rank, Isend to the next, and WaitAll", 1, measureRing),
	collective("column", "Column Exchange", "a Sendrecv round the ring of every eighth float64, at both ends", 8, measureColumn),
	collective("allreduce", "Allreduce", "a sum of float64 over all ranks", 8, measureAllreduce),
	collective("bcast", "Broadcast", "from rank 0 to all, and then a barrier", 1, measureBcast),
	collective("allgather", "Allgather", "a block of each rank's to all", 1, measureAllgather),
	collective("alltoall", "All-to-All", "a block from each rank to each", 1, measureAlltoall),
	{
		Name: "overlap", Summary: "how much of an Iallreduce hides behind computing, or behind sleep", Ranks: 2,
		title: "Iallreduce Overlap", columns: []string{"Size", "Computing (%)", "Sleeping (%)", "Alone (us)"},
		sizes: SizeRange{1 << 20, 16 << 20}, elementBytes: 8,
		small: repeats{10, 100}, large: repeats{3, 30}, measure: measureOverlap,
	},
	{
		Name: "trickle", Summary: "the CPU of a rank that gets a message every 5 ms, after a burst", Ranks: 2,
		title: "Trickle", columns: []string{"Size", "Core (%)"},
		sizes: SizeRange{8, 8}, elementBytes: 1,
		small: repeats{0, 200}, large: repeats{0, 200}, measure: measureTrickle,
	},
	oneSided("put", "Put", "a put and a flush, under a lock", SizeRange{1, 4 << 20}, measurePut),
	oneSided("get", "Get", "a get and a flush", SizeRange{1, 4 << 20}, measureGet),
	oneSided("atomic", "Fetch-and-Add", "a fetch-and-add of one int64 and a flush", SizeRange{}, measureAtomic),
	{
		Name: "agree", Summary: "a fault-tolerant agreement, with no failure", Ranks: 4,
		title: "Agreement Latency", columns: []string{"Ranks", "Avg Latency(us)"},
		small: repeats{100, 1000}, measure: measureAgree,
	},
	exactSumBenchmark,
	saveBenchmark,
	blockBenchmark,
	parityBenchmark,
	storageBenchmark,
	replaceBenchmark,
	{
		Name: "recovery", Summary: "from one SIGKILL to a working shrunk communicator", Ranks: 4,
		title: "Recovery Time", columns: []string{"Ranks", "Recovery (us)"},
		small: repeats{100, 1}, measure: measureRecovery,
	},
}

// Select returns the named benchmarks in the order of All, or all of them when no name is given.
func Select(names []string) ([]Benchmark, error) {
	return selectFrom(All, OnDevice, "runs only with --device", names)
}

func called(name string) func(Benchmark) bool {
	return func(b Benchmark) bool { return b.Name == name }
}

// selectFrom gives the reason for a name that is only among the others.
func selectFrom(list, others []Benchmark, reason string, names []string) ([]Benchmark, error) {
	var known []string
	var selected []Benchmark
	for _, b := range list {
		known = append(known, b.Name)
		if len(names) == 0 || slices.Contains(names, b.Name) {
			selected = append(selected, b)
		}
	}
	for _, name := range names {
		switch {
		case slices.Contains(known, name):
		case slices.ContainsFunc(others, called(name)):
			return nil, fmt.Errorf("%s %s: choose from %s", name, reason, strings.Join(known, ", "))
		default:
			return nil, fmt.Errorf("unknown benchmark %q: choose from %s", name, strings.Join(known, ", "))
		}
	}
	return selected, nil
}

// Check reports why b cannot run with these options on this many ranks.
func (b Benchmark) Check(opts Options, ranks int) error {
	switch {
	case b.solo && ranks < 1:
		return fmt.Errorf("%s needs at least 1 rank, not %d", b.Name, ranks)
	case !b.solo && ranks < 2:
		return fmt.Errorf("%s needs at least 2 ranks, not %d", b.Name, ranks)
	}
	if len(b.messageSizes(opts)) == 0 {
		return fmt.Errorf("%s needs a multiple of %d bytes, and %s holds none", b.Name, b.elementBytes, &opts.Sizes)
	}
	return opts.check()
}

// Run is one rank's part in b. Rank 0 writes the table to out, a row at a time.
func (b Benchmark) Run(ctx context.Context, job *ft.Job, opts Options, out io.Writer) error {
	world := job.World()
	if err := b.Check(opts, world.Size()); err != nil {
		return err
	}
	return b.tabulate(opts, world.Rank(), world.Size(), out, func(t trial) ([]float64, error) {
		t.job, t.comm, t.device = job, world, opts.Device
		return b.measure(ctx, t)
	})
}

func (b Benchmark) tabulate(opts Options, rank, ranks int, out io.Writer, measure func(trial) ([]float64, error)) error {
	leader := rank == 0
	if leader {
		if _, err := io.WriteString(out, formatHeader(b.title, b.columns)); err != nil {
			return err
		}
	}
	for _, size := range b.messageSizes(opts) {
		values, err := measure(trial{bytes: size, repeats: b.repeatsFor(size, opts), alloc: opts.Alloc, osu: opts.OSU, goroutines: max(1, opts.Goroutines)})
		if err != nil {
			return fmt.Errorf("%s: %w", b.Name, err)
		}
		if !leader {
			continue
		}
		row := Row{Label: size, Values: values}
		if !b.sized() {
			row.Label = ranks
		}
		if _, err := io.WriteString(out, row.format(opts.Decimals)); err != nil {
			return err
		}
	}
	return nil
}

func (b Benchmark) sized() bool { return b.sizes != SizeRange{} }
