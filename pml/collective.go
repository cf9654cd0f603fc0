package pml

import "github.com/muster-ft/muster/internal/match"

// CollectivesDone says that the collectives with tags before next have finished here. A message
// that is left over from one shows that the ranks were not in the same collective.
func (c *Context) CollectivesDone(next uint32) {
	c.nextCollective, c.expecting = next, false
	for m := range c.unexpected[Collective].All() {
		c.checkCollective(m)
		break
	}
}

// ExpectCollective gives the Meta of the oldest unfinished collective. Ranks that disagree on it
// may each be waiting to send, so that no receive ever sees the difference.
func (c *Context) ExpectCollective(signature uint32) {
	c.signature, c.expecting = signature, true
	if m := c.unexpected[Collective].Find(match.Key{Source: match.Any, Tag: int32(c.nextCollective)}); m != nil {
		c.checkCollective(m)
	}
}

func (c *Context) checkCollective(m *Message) {
	// Tags have 31 bits, and wrap.
	age := int32((m.Tag - c.nextCollective) << 1)
	if c.members != nil && (age < 0 || age == 0 && c.expecting && m.Meta != c.signature) {
		c.e.later(func() { c.e.cfg.Owner.Mismatched(c) })
	}
}
