package comm

import "github.com/muster-ft/muster/internal/mpi/service"

// headerFor is header for a notice that goes to one rank at once. It has only the verdicts that no earlier such notice
// had. Notices arrive in order, and their verdicts are applied whatever becomes of the rest, so the receiver still has
// all of them before it reads the body.
func (c *Comm) headerFor(rank int) []byte {
	news := c.Failures()
	if len(news) > 0 {
		if c.told == nil {
			c.told = map[int]int{}
		}
		news, c.told[rank] = news[c.told[rank]:], len(news)
	}
	return service.AppendNotice(c.table.scratch[:0], c.ID(), c.Members(), news, c.absent)
}
