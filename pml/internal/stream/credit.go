package stream

import "fmt"

// Overhead is about what a message costs its receiver beyond its data. It is charged too, so that empty
// messages are bounded as well.
const Overhead = 256

// Window returns each peer's credit in a job of this size: a share of a fixed budget, within limits.
func Window(members int) int { return min(max(64<<20/members, 128<<10), 4<<20) }

// Credit bounds the eager data that a receiver may have to keep. The sender spends it, and the receiver gives
// it back once it has no copy of the message. Every byte of the window is available at the sender, held or
// owed at the receiver, or in flight.
type Credit struct {
	window    int
	available int // for messages to the peer
	held      int // for the peer's messages that are kept here
	owed      int // for those that are not any more
	overdraft int // how far below zero available has been allowed to go
}

// Covers reports whether a message of this size may be sent eagerly.
func (c *Credit) Covers(size int) bool { return size+Overhead <= c.available }

// Overdraw reports whether a message may be sent eagerly if the credit may fall to minus limit.
func (c *Credit) Overdraw(size, limit int) bool {
	c.overdraft = limit
	return size+Overhead <= c.available+limit
}

// Spend charges a message that the credit Covers, or that may Overdraw it.
func (c *Credit) Spend(size int) { c.available -= size + Overhead }

// Grant takes credit that the peer has given back. A peer cannot raise it above the window.
func (c *Credit) Grant(n int) { c.available += min(n, c.window-c.available) }

// Hold notes that one of the peer's messages is being kept.
func (c *Credit) Hold(size int) { c.held += size + Overhead }

// Release undoes Hold. Consume follows.
func (c *Credit) Release(size int) { c.held -= size + Overhead }

// Consume frees the credit of one of the peer's messages, and reports that enough is owed to be worth a frame.
func (c *Credit) Consume(size int) (due bool) {
	c.owed += size + Overhead
	return c.owed >= c.window>>2
}

// Repay returns all that is owed, for the caller to send.
func (c *Credit) Repay() int {
	n := c.owed
	c.owed = 0
	return n
}

// Balance returns this end's three parts of the two windows.
func (c *Credit) Balance() (available, held, owed int) { return c.available, c.held, c.owed }

func (c *Credit) check() error {
	if c.available < -c.overdraft || c.available > c.window || c.held < 0 || c.owed < 0 || c.owed >= c.window>>2 {
		return fmt.Errorf("the credit is %d of %d, with %d held and %d owed", c.available, c.window, c.held, c.owed)
	}
	return nil
}
