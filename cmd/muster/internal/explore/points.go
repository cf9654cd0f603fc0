package explore

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/mpi/fuse"
)

// Ranges are a set of numbers. Nil is all of them.
type Ranges []span

type span struct{ first, last int }

// ParseRanges reads a list such as 0,4-7,100-.
func ParseRanges(text string) (ranges Ranges, err error) {
	for item := range strings.SplitSeq(text, ",") {
		firstText, lastText, isRange := strings.Cut(item, "-")
		first, firstErr := strconv.Atoi(strings.TrimSpace(firstText))
		last, lastErr := first, error(nil)
		if strings.TrimSpace(lastText) != "" {
			last, lastErr = strconv.Atoi(strings.TrimSpace(lastText))
		} else if isRange {
			last = math.MaxInt
		}
		if firstErr != nil || lastErr != nil || last < first {
			return nil, fmt.Errorf("%q is not a number or a range, such as 3, 0-20 or 100-", item)
		}
		ranges = append(ranges, span{first, last})
	}
	return ranges, nil
}

func (r Ranges) has(n int) bool {
	return r == nil || slices.ContainsFunc(r, func(s span) bool { return s.first <= n && n <= s.last })
}

// killPoints returns those to try, in order, and says how many the job has.
func (c *Config) killPoints(tallies map[int]fuse.Tally) (chosen []settings.KillPoint, all int) {
	for _, rank := range slices.Sorted(maps.Keys(tallies)) {
		for message := 0; tallies[rank].Joined && message <= int(tallies[rank].Sent); message++ {
			all++
			if c.Ranks.has(rank) && c.Messages.has(message) {
				chosen = append(chosen, settings.KillPoint{Rank: rank, Message: message})
			}
		}
	}
	if c.At != nil {
		return []settings.KillPoint{*c.At}, all
	}
	if c.Sample == 0 || c.Sample >= len(chosen) {
		return chosen, all
	}
	picks := rand.New(rand.NewPCG(uint64(c.Seed), 0)).Perm(len(chosen))[:c.Sample]
	slices.Sort(picks)
	sample := make([]settings.KillPoint, len(picks))
	for i, pick := range picks {
		sample[i] = chosen[pick]
	}
	return sample, all
}
