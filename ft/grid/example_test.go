package grid_test

import (
	"context"
	"fmt"
	"log"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/ft/grid"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Each cell of a ring becomes the sum of its two neighbours.
func Example() {
	ctx := context.Background()
	job, err := ft.Init(ctx)
	check(err)
	defer job.Leave(ctx)

	c := job.World()
	g, err := grid.New(ctx, c, grid.Config{Shape: []int{6}, Periodic: []bool{true}, Halo: 1})
	check(err)
	start, size := g.Box(c.Rank())
	cells, next, n := make([]int, g.Len()), make([]int, g.Len()), size[0]
	for i := range n {
		cells[1+i] = start[0] + i
	}

	halo := grid.Start(g, cells)
	for i := 2; i < n; i++ { // these need no halo
		next[i] = cells[i-1] + cells[i+1]
	}
	check(halo.Wait(ctx))
	if n > 0 { // the rank is not idle
		next[1], next[n] = cells[0]+cells[2], cells[n-1]+cells[n+1]
	}

	fmt.Println(next[1 : 1+n])
	check(g.Free())
	check(job.Close(ctx))
	// Output: [6 2 4 6 8 4]
}
