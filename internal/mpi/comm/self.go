package comm

// OpenSelf makes a communicator of this member alone. Each call makes another.
func (t *Table) OpenSelf() *Comm { return t.open(t.nonce(), []int{t.member}) }

// nonce returns an id that no other call gives, at any member.
func (t *Table) nonce() uint64 {
	t.nonces++
	return deriveID(0, byNonce, t.member, t.nonces)
}
