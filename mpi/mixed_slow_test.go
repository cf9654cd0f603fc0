//go:build slow

package mpi

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/mpi/internal/mpitest"
	"github.com/muster-ft/muster/mpi/internal/table"
)

const goRankArgument = "as-go-rank"

func TestSlowGoAndCInOneJob(t *testing.T) {
	t.Parallel()
	c, lib := mpitest.Compile(t, table.OpenMPI, "tests/jobs/mixed.c"), filepath.Join(mpitest.Prefix(t), "lib")
	words := strings.NewReplacer("C", c, "GO", os.Args[0]+" "+goRankArgument)
	for _, job := range []struct {
		line   string
		status int
		said   string
	}{
		{"mpiexec -n 3 C all : -n 3 GO all", 0, `^$`},
		{"explore --strict C survive : GO survive : C survive", 0, `\n\d+ passed, 0 failed, 0 not reached`},
		{"explore --strict --ranks 0 GO survive : C survive : GO survive", 0, `\n\d+ passed, 0 failed, 0 not reached`},
		{"mpiexec C abort : GO wait", 42, `rank 0 aborted the job: MPI_Abort`},
		{"mpiexec C wait : GO abort", 9, `rank 1 aborted the job: no mesh`}, // the author's status
		{"mpiexec C wait : GO die", 137, `rank 0 aborted the job: MPI_Barrier`},
		{"mpiexec C nothing : GO die", 0, `rank 1 failed: killed by SIGKILL`},
		{"mpiexec C wait : GO nothing", 75, `MPI_Barrier: process failed`},
		{"mpiexec C nothing : GO wait", 9, `Barrier.*process failed`},
	} {
		t.Run(job.line, func(t *testing.T) {
			t.Parallel()
			muster(t, job.status, job.said, strings.Fields(words.Replace(job.line))...)
		})
	}
	muster(t, 0, `^$`, "run", "-n", "4", "--transport", "tcp", "-x", "LD_LIBRARY_PATH="+lib,
		"sh", "-c", words.Replace(`case $MUSTER_RANK in 0|3) exec $0 all;; esac; exec GO all`), c)
}

// The test binary is a rank when its first argument says so.
func init() {
	if len(os.Args) != 3 || os.Args[1] != goRankArgument {
		return
	}
	ctx := context.Background()
	job := made(ft.Init(ctx))
	switch r := (goRank{ctx, job.World(), job.World().Rank(), job.World().Size()}); os.Args[2] {
	case "all":
		r.messages()
		r.reductions()
		r.redistributions()
		r.communicators()
		r.mismatches()
	case "survive":
		r.survive()
	case "abort":
		must(job.Abort(ctx, errors.New("no mesh")))
	case "die":
		must(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	case "wait":
		must(errors.Join(r.world.Barrier(ctx), job.Close(ctx))) // or the others might take its exit for a death
	}
	must(job.Close(ctx))
	syscall.Exit(0)
}

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(9)
	}
}

func made[T any](value T, err error) T {
	must(err)
	return value
}

func ensure(holds bool) {
	if !holds {
		panic("a wrong result") // which gives its line
	}
}

// goRank has a twin of each function in tests/jobs/mixed.c.
type goRank struct {
	ctx        context.Context
	world      *ft.Comm
	rank, size int
}

const large, mixedTag = 1 << 17, 7

func (r goRank) messages() {
	for _, count := range []int{1, large} {
		out, in, left := make([]float64, count), make([]float64, large), (r.rank+r.size-1)%r.size
		out[count-1] = float64(r.rank)
		status := made(r.world.Sendrecv(r.ctx, ft.Slice(out), (r.rank+1)%r.size, mixedTag, ft.Slice(in), ft.AnySource, mixedTag))
		ensure(status.Source == left && status.Count == count && in[count-1] == float64(left))
	}
}

func (r goRank) reductions() {
	ctx, w := r.ctx, r.world
	for _, count := range []int{1, large} {
		data := make([]float64, count)
		data[count-1] = float64(r.rank)
		whole := ft.Slice(data)
		if count == large {
			whole = ft.Value((*[large]float64)(data)) // one element, where C has many
		}
		must(w.Allreduce(ctx, whole, whole, ft.Sum))
		ensure(int(data[count-1]) == r.size*(r.size-1)/2)
		for root := range r.size {
			data[count-1] = float64(r.rank)
			must(w.Bcast(ctx, ft.Slice(data), root))
			ensure(int(data[count-1]) == root)
		}
	}
	own, all, result := r.rank+1, make([]int, r.size), 0
	must(w.Allreduce(ctx, ft.Slice[float64](nil), ft.Slice[float64](nil), ft.Sum))
	must(w.Reduce(ctx, ft.Value(&own), ft.Value(&result), ft.Max, 0))
	ensure(r.rank > 0 || result == r.size)
	must(w.Scan(ctx, ft.Value(&own), ft.Value(&result), ft.Sum))
	ensure(result == own*(own+1)/2)
	must(w.Exscan(ctx, ft.Value(&own), ft.Value(&result), ft.Max))
	ensure(r.rank == 0 || result == r.rank)
	for i := range all {
		all[i] = i
	}
	must(w.ReduceScatter(ctx, ft.Slice(all), ft.Value(&result), slices.Repeat([]int{1}, r.size), ft.Sum))
	ensure(result == r.rank*r.size)

	value := int32(r.rank + 100)
	must(w.Allreduce(ctx, ft.Value(&value), ft.Value(&value), ft.NewOp(func(low, high []int32) { copy(high, low) }, false)))
	ensure(value == 100)
}

func (r goRank) redistributions() {
	ctx, w, rank, ones := r.ctx, r.world, int32(r.rank), slices.Repeat([]int{1}, r.size)
	all, parts := make([]int32, r.size), make([]int32, r.size)
	var sends, receives []ft.Buffer
	for i := range parts {
		parts[i], sends, receives = 10*rank+int32(i), append(sends, ft.Value(&parts[i])), append(receives, ft.Value(&all[i]))
	}
	expectRanks := func(err error, received bool, factor, offset int) {
		must(err)
		for i := range all {
			ensure(!received || int(all[i]) == i*factor+offset)
			all[i] = -1
		}
	}
	for root := range r.size {
		expectRanks(w.Gather(ctx, ft.Value(&rank), ft.Slice(all), root), r.rank == root, 1, 0)
		expectRanks(w.Gatherv(ctx, ft.Value(&rank), ft.Slice(all), ones, root), r.rank == root, 1, 0)
		var own, other int32
		must(w.Scatter(ctx, ft.Slice(parts), ft.Value(&own), root))
		must(w.Scatterv(ctx, ft.Slice(parts), ones, ft.Value(&other), root))
		ensure(int(own) == 10*root+r.rank && other == own)
	}
	expectRanks(w.Allgather(ctx, ft.Value(&rank), ft.Slice(all)), true, 1, 0)
	expectRanks(w.Allgatherv(ctx, ft.Value(&rank), ft.Slice(all), ones), true, 1, 0)
	expectRanks(w.Alltoall(ctx, ft.Slice(parts), ft.Slice(all)), true, 10, r.rank)
	expectRanks(w.Alltoallv(ctx, ft.Slice(parts), ones, ft.Slice(all), ones), true, 10, r.rank)
	expectRanks(w.Alltoallw(ctx, sends, receives), true, 10, r.rank)
}

func (r goRank) expectSize(c *ft.Comm, want int) {
	ranks := int32(1)
	must(c.Allreduce(r.ctx, ft.Value(&ranks), ft.Value(&ranks), ft.Sum))
	ensure(int(ranks) == want)
	must(c.Free())
}

func (r goRank) communicators() {
	ctx, w := r.ctx, r.world
	r.expectSize(made(w.Dup(ctx)), r.size)
	r.expectSize(made(w.SplitByHost(ctx)), r.size)
	r.expectSize(made(w.Create(ctx, w.Group(), mixedTag)), r.size)
	half := made(w.Split(ctx, r.rank%2, r.rank))
	inter := made(half.Connect(ctx, 0, w, 1-r.rank%2, mixedTag))
	r.expectSize(made(inter.Merge(ctx, r.rank%2 == 1)), r.size)
	r.expectSize(half, r.size/2)

	var one int32
	ensure(inter.Allreduce(ctx, ft.Value(&one), ft.Value(&one), ft.Sum) != nil)
	must(w.Barrier(ctx))
}

func (r goRank) mismatches() {
	var whole int64
	ensure(made(r.world.Dup(r.ctx)).Allreduce(r.ctx, ft.Value(&whole), ft.Value(&whole), ft.Sum) != nil)
	ensure(made(r.world.Dup(r.ctx)).Bcast(r.ctx, ft.Slice(make([]float64, 2)), 0) != nil)
	ensure(made(r.world.Agree(r.ctx, 1)) == 1)
}

func (r goRank) survive() {
	for c := r.world; ; c = made(c.Shrink(r.ctx)) {
		var sum int32
		for n := 1 + c.Rank(); n <= 6; n += c.Size() {
			sum += int32(n)
		}
		var ok uint64 = 1
		if c.Allreduce(r.ctx, ft.Value(&sum), ft.Value(&sum), ft.Sum) != nil {
			ok = 0
			must(c.Revoke())
		}
		if ok, err := c.Agree(r.ctx, ok); ok == 1 && err == nil {
			fmt.Println("sum", sum)
			return
		}
	}
}
