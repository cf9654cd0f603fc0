// Command churn kills some of its own ranks in every epoch, and goes on with their replacements. Now and then rank 0 prints
// a usage.Sample as JSON, and waits for a line of input.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/muster-ft/muster/examples/internal/soak/usage"
	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/resilient"
)

var (
	rounds = flag.Int("rounds", 1, "how many times to kill ranks")
	kills  = flag.Int("kills", 1, "how many to kill at once")
	every  = flag.Int("every", 1, "rounds from one sample to the next")
	seed   = flag.Uint64("seed", 0, "chooses the victims")
)

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	job, err := ft.Init(ctx)
	if err != nil {
		return err
	}
	defer job.Leave(ctx)
	if _, err := resilient.Run(ctx, job.World(), resilient.Config{Copies: *kills + 1, ReplaceWait: time.Minute}, round); err != nil {
		return err
	}
	return job.Close(ctx)
}

// victims spares rank 0, and after the first round rank 1.
func victims(round, size int) []int {
	ranks := rand.New(rand.NewPCG(*seed, uint64(round))).Perm(size - 2)[:*kills]
	for i := range ranks {
		ranks[i] += 2
	}
	if round == 0 {
		ranks[0] = 1
	}
	return ranks
}

func round(ctx context.Context, e *resilient.Epoch) error {
	c, number := e.Comm(), e.Number()
	var count int
	piece := resilient.Piece{Name: "count", Offset: c.Rank(), Data: ft.Value(&count)}
	step, _, err := e.Load(ctx, piece)
	switch {
	case err != nil:
		return err
	case step != number || count != number*(c.Rank()+1):
		return fmt.Errorf("epoch %d has loaded step %d, with the count %d", number, step, count)
	case number > 0 && len(e.Lost()) != *kills:
		return fmt.Errorf("epoch %d follows the loss of %v", number, e.Lost())
	case number > 0 && number%*every == 0:
		err = sample(ctx, c, number)
	}
	if count += c.Rank() + 1; err != nil || number == *rounds {
		return err
	}
	if err := e.Save(ctx, number+1, piece); err != nil {
		return err
	}
	err = c.Barrier(ctx) // which a quicker victim may cut short
	if slices.Contains(victims(number, c.Size()), c.Rank()) {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	return err
}

func sample(ctx context.Context, c *ft.Comm, round int) error {
	own, err := usage.Measure()
	if err != nil {
		return err
	}
	all := make([]usage.Usage, c.Size())
	if err := c.Allgather(ctx, ft.Value(&own), ft.Slice(all)); err != nil || c.Rank() != 0 {
		return err
	}
	s := usage.Sample{Round: round, Etcd: os.Getenv("MUSTER_ETCD"), First: all[0], Elder: all[1], Newest: all[victims(round-1, c.Size())[0]]}
	if err := json.NewEncoder(os.Stdout).Encode(s); err != nil {
		return err
	}
	_, err = os.Stdin.Read(make([]byte, 1))
	return err
}
