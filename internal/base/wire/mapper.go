package wire

import "github.com/muster-ft/muster/internal/base/datatype"

// Mapper is a Sharer that lets the peer's processor do small operations on the memory of a grant, atomic ones too.
type Mapper interface {
	// Map returns size bytes that the peer has granted, or nil if they cannot be mapped.
	Map(region *Region, size int) Mapping
	// Admit allows the peer's Updates under a grant, perhaps in place of those under another.
	Admit(grant uint64)
	// Suspend has them refused until the next Admit. It returns false while one may still be under way.
	Suspend(grant uint64) bool
}

// Mapping is a peer's memory. Its methods report false once the access has ended, even if the link is closed.
// They have then changed nothing, apart from the dst of Read. The caller checks the range.
type Mapping interface {
	Read(dst []byte, offset int) bool
	Write(src []byte, offset int) bool
	// Update is refused too for bytes that are no word.
	Update(u *datatype.Update, offset, size int) bool
}
