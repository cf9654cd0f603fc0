package datatype

// A buffer in device memory is a layout, even if it lies in one piece, so no path takes it for host memory. The
// layout's memory is a range of addresses that tells buffers apart, and must not be touched: Pack and Unpack are
// not for such a buffer.

// Residence says where on a device a buffer lies. Package accel implements it.
type Residence interface {
	// Check says why the memory cannot be used, such as that it has been freed.
	Check() error
}

// Resident marks a Slice or a Strided of a device's addresses as that.
func Resident(b Buffer, r Residence) Buffer {
	if b.size == 0 {
		return Buffer{typ: b.typ}
	}
	l := layout{memory: b.Extent(), pitch: pitch{b.size, b.size}}
	if b.layout != nil {
		l = *b.layout
	}
	l.residence = r
	return Buffer{size: b.size, typ: b.typ, layout: &l}
}

// OnDevice reports a buffer in device memory.
func (b Buffer) OnDevice() bool { return b.layout != nil && b.layout.residence != nil }

// Residence is for a buffer that is OnDevice.
func (b Buffer) Residence() Residence { return b.layout.residence }

// Mirror describes host memory as holding the same elements as b.
func (b Buffer) Mirror(memory []byte) Buffer {
	mirror := Bytes(memory)
	mirror.typ = b.typ
	return mirror
}

// Refused returns a buffer that makes every operation fail with err.
func Refused(err error) Buffer { return Buffer{typ: &Type{err: err}} }
