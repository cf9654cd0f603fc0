package wire

import (
	"bytes"
	"iter"
	"math"
)

// Region tells a link where a buffer lies in its owner's memory. Package transport exports it, which freezes
// its methods. So what only this module needs is in the functions below.
type Region struct {
	_ [0]func() // not comparable, so that a field of any type can be added

	location Location
	ticket   uint64
	// keys is nil, or a list of labels and keys, each after a byte that gives its length. It is never changed in
	// place. As a pointer it costs one word on the shared-memory path, which has no keys.
	keys *[]byte
}

// Location is the part of a region that the shared-memory transport reads.
type Location struct {
	// Address is zero in a region that another transport made.
	Address uint64
	// Segment names the shared memory that holds the buffer, or is zero. Handle is the owner's
	// descriptor for it, and Offset the buffer's place in it.
	Segment, Handle, Offset uint64
}

// Sizes of a region's encoding.
const (
	// RegionSize is that of its location. Its keys follow.
	RegionSize = 32
	// A region that is only an address is shorter, so that its frame fits one cache line.
	addressSize = 8
	// maxKeys bounds the keys with their labels and lengths.
	maxKeys = 1 << 10
)

// Key returns the key that has this label, or nil. The caller must not change it.
func (r Region) Key(label string) []byte {
	for name, key := range r.labeledKeys() {
		if string(name) == label {
			return key
		}
	}
	return nil
}

// WithKey returns the region with a copy of key, in place of any that has the same label. A label and a
// key each have 1 to 255 bytes, and a region has room for about 1 KiB of them. Otherwise it returns r and false.
func (r Region) WithKey(label string, key []byte) (Region, bool) {
	if min(len(label), len(key)) == 0 || max(len(label), len(key)) > math.MaxUint8 {
		return r, false
	}
	keys := make([]byte, 0, 2+len(label)+len(key))
	keys = appendCounted(appendCounted(keys, []byte(label)), key)
	for name, other := range r.labeledKeys() {
		if string(name) != label {
			keys = appendCounted(appendCounted(keys, name), other)
		}
	}
	if len(keys) > maxKeys {
		return r, false
	}
	r.keys = &keys
	return r, true
}

func (r Region) labeledKeys() iter.Seq2[[]byte, []byte] {
	return func(yield func(label, key []byte) bool) {
		if r.keys == nil {
			return
		}
		label, key, rest := cutKey(*r.keys)
		for key != nil && yield(label, key) {
			label, key, rest = cutKey(rest)
		}
	}
}

// cutKey takes the first label and key from a list. The key is nil if there is no whole one.
func cutKey(list []byte) (label, key, rest []byte) {
	label, rest = cutCounted(list)
	key, rest = cutCounted(rest)
	return label, key, rest
}

func appendCounted(b, item []byte) []byte { return append(append(b, byte(len(item))), item...) }

func cutCounted(b []byte) (item, rest []byte) {
	if len(b) == 0 || b[0] == 0 || int(b[0]) >= len(b) {
		return nil, nil
	}
	end := 1 + int(b[0])
	return b[1:end:end], b[end:]
}

// RegionAt returns a region with no keys.
func RegionAt(at Location) Region { return Region{location: at} }

// LocationOf returns a region's location.
func LocationOf(r *Region) *Location { return &r.location }

// IsMapped reports whether the cost model's mapped path leads to a region.
func IsMapped(r *Region) bool { return r.location.Segment != 0 }

// MarkMapped makes IsMapped true of a region whose memory stays registered with a device.
func MarkMapped(r *Region) { r.location.Segment = 1 }

// Ticket is one more than the id of the transfer that a put belongs to, or a window's grant, or zero. It is not sent.
func Ticket(r *Region) uint64 { return r.ticket }

// SetTicket sets what Ticket returns.
func SetTicket(r *Region, ticket uint64) { r.ticket = ticket }

// AppendRegion adds a region's encoding to b.
func AppendRegion(b []byte, r *Region) []byte {
	at := &r.location
	b = le.AppendUint64(b, at.Address)
	if at.Segment|at.Handle|at.Offset == 0 && r.keys == nil {
		return b
	}
	b = le.AppendUint64(le.AppendUint64(le.AppendUint64(b, at.Segment), at.Handle), at.Offset)
	if r.keys != nil {
		b = append(b, *r.keys...)
	}
	return b
}

func isRegionSize(n int) bool { return n == addressSize || n >= RegionSize && n <= RegionSize+maxKeys }

// DecodeRegion reads a region into r. It allocates only for keys.
func DecodeRegion(r *Region, b []byte) error {
	switch {
	case len(b) == addressSize:
		*r = RegionAt(Location{Address: le.Uint64(b)})
		return nil
	case !isRegionSize(len(b)):
		return ErrMalformed
	}
	for list := b[RegionSize:]; len(list) > 0; {
		_, key, rest := cutKey(list)
		if key == nil {
			return ErrMalformed
		}
		list = rest
	}
	*r = RegionAt(Location{Address: le.Uint64(b), Segment: le.Uint64(b[8:]), Handle: le.Uint64(b[16:]), Offset: le.Uint64(b[24:])})
	if len(b) > RegionSize {
		r.keys = new(bytes.Clone(b[RegionSize:]))
	}
	return nil
}
