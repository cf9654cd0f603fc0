package comm

// shadowing links a communicator with those that carry a library's private traffic for it. A program cannot revoke
// what it cannot see, so a shadow's operations must end whenever a collective on the original would.
type shadowing struct {
	original *Comm
	shadows  map[*Comm]struct{}
}

// Shadow has a duplicate of c revoked when c is, or when a rank fails. Every rank learns of either by itself.
func (c *Comm) Shadow(dup *Comm) {
	if c.shadows == nil {
		c.shadows = map[*Comm]struct{}{}
	}
	dup.original, c.shadows[dup] = c, struct{}{}
	dup.Watch(func(error) { dup.revokeHere() })
	if c.Revoked() {
		c.revokeShadows()
	}
}

func (c *Comm) revokeShadows() {
	for shadow := range c.shadows {
		shadow.revokeHere()
	}
}

// leaveShadowing is for a communicator that has retired.
func (c *Comm) leaveShadowing() {
	if c.revokedSomewhere {
		c.revokeShadows()
	}
	if c.original != nil {
		delete(c.original.shadows, c)
	}
}
