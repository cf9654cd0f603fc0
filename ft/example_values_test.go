package ft_test

import (
	"context"
	"fmt"

	"github.com/muster-ft/muster/ft"
)

// The root hands out the settings and a share of the work, and collects the answers.
func ExampleBcastValue() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		var settings map[string]string
		var shares [][]string
		if world.Rank() == 0 {
			settings, shares = map[string]string{"greeting": "hello"}, make([][]string, world.Size())
			shares[0] = []string{"Ada", "Alan"}
		}
		settings, err := ft.BcastValue(ctx, world, settings, 0)
		check(err)
		names, err := ft.ScatterValues(ctx, world, shares, 0)
		check(err)
		answers, err := ft.GatherValues(ctx, world, fmt.Sprint(settings["greeting"], names), 0)
		check(err)
		fmt.Println(answers)
	})
	// Output: [hello[Ada Alan]]
}

// Each word goes to the rank that owns it, and then all learn who owns which.
func ExampleAlltoallValues() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		byOwner := make([][]string, world.Size())
		for _, word := range []string{"to", "be", "or"} {
			owner := int(word[0]) % world.Size()
			byOwner[owner] = append(byOwner[owner], word)
		}
		bySender, err := ft.AlltoallValues(ctx, world, byOwner)
		check(err)
		all, err := ft.AllgatherValues(ctx, world, bySender)
		check(err)
		fmt.Println(all)
	})
	// Output: [[[to be or]]]
}

func ExampleAllreduceValue() {
	inJob(func(ctx context.Context, _ *ft.Job, world *ft.Comm) {
		counts, err := ft.AllreduceValue(ctx, world, map[string]int{"to": 2, "be": 2, "or": 1}, func(a, b map[string]int) map[string]int {
			for word, n := range b {
				a[word] += n
			}
			return a
		})
		check(err)
		fmt.Println(counts)
	})
	// Output: map[be:2 or:1 to:2]
}
