package wire

// Region tells a transport where a buffer lies in its owner's memory.
type Region struct {
	Address uint64
	// Segment names the shared memory that holds the buffer, or is zero. Handle is the owner's
	// descriptor for it, and Offset the buffer's place in it.
	Segment, Handle, Offset uint64
	// Ticket is one more than the id of the transfer that a put belongs to, or a window's grant, or zero. It is not sent.
	Ticket uint64
}

// Encode writes the region, and returns the part of b that it takes.
func (r *Region) Encode(b *[RegionSize]byte) []byte {
	le.PutUint64(b[0:], r.Address)
	if r.Segment|r.Handle|r.Offset == 0 {
		return b[:addressSize]
	}
	le.PutUint64(b[8:], r.Segment)
	le.PutUint64(b[16:], r.Handle)
	le.PutUint64(b[24:], r.Offset)
	return b[:]
}

// Decode reads a region.
func (r *Region) Decode(b []byte) error {
	if len(b) == addressSize {
		*r = Region{Address: le.Uint64(b)}
		return nil
	}
	if len(b) != RegionSize {
		return ErrMalformed
	}
	*r = Region{Address: le.Uint64(b), Segment: le.Uint64(b[8:]), Handle: le.Uint64(b[16:]), Offset: le.Uint64(b[24:])}
	return nil
}
