package collectives

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/muster-ft/muster/chaos"
	"github.com/muster-ft/muster/ft"
)

func TestSplitByHost(t *testing.T) {
	hosts := []int{7, 2, 7, 7, 2}
	chaos.Run(t, len(hosts), func(ctx context.Context, job *ft.Job) error {
		world := job.World()
		local, err := world.SplitByHost(ctx)
		if err != nil {
			return err
		}
		own, got := world.Rank(), make([]int, local.Size())
		want := map[int][]int{7: {0, 2, 3}, 2: {1, 4}}[hosts[own]]
		if err := local.Allgather(ctx, ft.Value(&own), ft.Slice(got)); err != nil || !slices.Equal(got, want) {
			return fmt.Errorf("this host has %v, want %v (%w)", got, want, err)
		}
		return nil
	}, chaos.OnHosts(hosts...))
}
