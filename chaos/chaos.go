// Package chaos tests recovery code. It runs the ranks of a job inside a test's own process, on the
// production protocols, and kills them at chosen points in their traffic. It needs no etcd and no root.
package chaos

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
)

// An Option configures [Run] or [Explore].
type Option func(*config)

type config struct {
	ranks, spares int
	body          func(context.Context, *ft.Job) error
	kills         map[int]int
	protected     []int
	hosts         []int
	checks        []func(killed []int) error
	patience      time.Duration
	problems      []string
}

func (c *config) require(ok bool, format string, args ...any) {
	if !ok {
		c.problems = append(c.problems, fmt.Sprintf(format, args...))
	}
}

// Kill ends a rank as soon as it has sent so many messages; with 0, as it leaves Init. The library's
// own messages count too: those of collectives, agreements, revokes, rendezvous and Close.
func Kill(rank, afterMessages int) Option {
	return func(c *config) {
		if earlier, ok := c.kills[rank]; !ok || afterMessages < earlier {
			c.kills[rank] = afterMessages
		}
	}
}

// Spares adds k processes that wait in Init. One that is admitted runs the body too. For [Kill], [Protect]
// and [After] they follow the ranks. Explore can kill a spare only where it is needed: by a Grow, or
// because a Kill is given.
func Spares(k int) Option {
	return func(c *config) {
		c.require(k >= 0, "Spares(%d) is negative", k)
		c.spares = k
	}
}

func (c *config) processes() int { return c.ranks + c.spares }

// checkRanks follows the options, whose order does not matter.
func (c *config) checkRanks() {
	exists := func(rank int) bool { return rank >= 0 && rank < c.processes() }
	for rank, after := range c.kills {
		c.require(exists(rank) && after >= 0,
			"Kill(%d, %d) needs a rank below %d and a count that is not negative", rank, after, c.processes())
	}
	for _, rank := range c.protected {
		c.require(exists(rank), "Protect(%d) needs a rank below %d", rank, c.processes())
	}
	c.require(c.hosts == nil || len(c.hosts) >= c.ranks && len(c.hosts) <= c.processes() &&
		!slices.ContainsFunc(c.hosts, func(host int) bool { return host < 0 }),
		"OnHosts(%v) needs a number that is not negative for each of %d ranks", c.hosts, c.ranks)
}

// Protect keeps Explore from killing a rank.
func Protect(rank int) Option {
	return func(c *config) {
		c.protected = append(c.protected, rank)
	}
}

// OnHosts has rank r take itself to be on hosts[r]. Spares may follow the ranks. By default all are on one,
// and share a core; with OnHosts each has its own. Collectives choose their algorithms by both.
func OnHosts(hosts ...int) Option {
	return func(c *config) {
		c.hosts = append([]int{}, hosts...)
	}
}

// After has check judge each run once all its ranks have returned. killed is in rising order.
func After(check func(killed []int) error) Option {
	return func(c *config) {
		c.require(check != nil, "After was given nil")
		c.checks = append(c.checks, check)
	}
}

// Patience sets how long a run may go without any rank sending a message before it counts as hung.
// The default is 10 s. A run that keeps sending is stopped after twelve times as long.
func Patience(d time.Duration) Option {
	return func(c *config) {
		c.require(d > 0, "Patience(%v) is not positive", d)
		c.patience = d
	}
}

func configure(t testing.TB, n int, body func(context.Context, *ft.Job) error, opts []Option) (config, bool) {
	t.Helper()
	c := config{ranks: n, body: body, kills: map[int]int{}, patience: 10 * time.Second}
	c.require(n > 0, "a job needs at least one rank, not %d", n)
	c.require(body != nil, "the body is nil")
	for _, apply := range opts {
		c.require(apply != nil, "an option is nil")
		if apply != nil {
			apply(&c)
		}
	}
	c.checkRanks()
	if c.problems != nil {
		t.Errorf("chaos: %s", strings.Join(c.problems, "; "))
	}
	return c, c.problems == nil
}

// Run runs body on n ranks, and closes the job for each that returns nil. A killed rank's context is
// canceled, its calls return [ft.ErrFenced], and its result is ignored.
//
// The test fails if a survivor returns an error, panics or hangs; if one returns while others still
// need it, as happens when a recovery loop lacks its final agreement; or if an [After] check objects.
func Run(t testing.TB, n int, body func(ctx context.Context, job *ft.Job) error, opts ...Option) {
	t.Helper()
	c, ok := configure(t, n, body, opts)
	if !ok {
		return
	}
	result := c.run()
	if result.err != nil {
		t.Errorf("chaos: %s: %v", c.describe(), result.err)
	}
	for rank, after := range c.kills {
		switch {
		case slices.Contains(result.killed, rank):
		case rank >= c.ranks && result.sent[rank] == 0:
			t.Logf("chaos: Kill(%d, %d) had no effect: the spare was never admitted", rank, after)
		default:
			t.Logf("chaos: Kill(%d, %d) had no effect: the rank sent only %d messages", rank, after, result.sent[rank])
		}
	}
}

// Explore is [Run] once with no further death, and then once for every rank and every point in its
// traffic at which it could die. It stops at the first run that fails, and prints the [Kill] that
// repeats it. It returns the number of runs.
//
// Goroutines are scheduled freely, so a failure that also depends on a race may need several repeats.
func Explore(t testing.TB, n int, body func(ctx context.Context, job *ft.Job) error, opts ...Option) int {
	t.Helper()
	base, ok := configure(t, n, body, opts)
	if !ok {
		return 0
	}
	runs := 0
	try := func(c config) (outcome, bool) {
		t.Helper()
		runs++
		result := c.run()
		if result.err != nil {
			t.Errorf("chaos: run %d, %s: %v", runs, c.describe(), result.err)
		}
		return result, result.err == nil
	}
	calm, ok := try(base)
	for rank := 0; ok && rank < base.processes(); rank++ {
		if _, doomed := base.kills[rank]; doomed || slices.Contains(base.protected, rank) {
			continue
		}
		// The amount of traffic varies a little from run to run.
		for after, landed := 0, true; ok && landed && after <= 2*calm.sent[rank]; after++ {
			c := base
			c.kills = maps.Clone(base.kills)
			c.kills[rank] = after
			var result outcome
			result, ok = try(c)
			landed = slices.Contains(result.killed, rank) || after < calm.sent[rank]
		}
	}
	return runs
}

func (c *config) describe() string {
	if len(c.kills) == 0 {
		return "with no rank killed"
	}
	var kills []string
	for _, rank := range slices.Sorted(maps.Keys(c.kills)) {
		kills = append(kills, fmt.Sprintf("chaos.Kill(%d, %d)", rank, c.kills[rank]))
	}
	return "with " + strings.Join(kills, ", ")
}
