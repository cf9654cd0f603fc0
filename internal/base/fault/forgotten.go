package fault

import (
	"iter"
	"slices"
)

// Forgotten is the spares that failed so long ago that nothing else is known of them: the members from From up to
// To, but for those that are Kept. It never changes, and a later one has all that an earlier had. The nil one is empty.
type Forgotten struct {
	From int `json:"from"`
	To   int `json:"to"`
	// Kept is in rising order.
	Kept []int `json:"kept,omitempty"`
}

// ForgottenCause stands for the cause of a forgotten member's verdict.
const ForgottenCause = Unreachable

// Has reports whether a member is one of them.
func (f *Forgotten) Has(member int) bool {
	if f == nil || member < f.From || member >= f.To {
		return false
	}
	_, kept := slices.BinarySearch(f.Kept, member)
	return !kept
}

// Count returns how many there are.
func (f *Forgotten) Count() int {
	if f == nil {
		return 0
	}
	return f.To - f.From - len(f.Kept)
}

// Others yields, in order, the members that are not forgotten among so many. Those are no fewer than To.
func (f *Forgotten) Others(members int) iter.Seq[int] {
	if f == nil {
		f = &Forgotten{}
	}
	return func(yield func(int) bool) {
		for member := range f.From {
			if !yield(member) {
				return
			}
		}
		for _, member := range f.Kept {
			if !yield(member) {
				return
			}
		}
		for member := f.To; member < members && yield(member); member++ {
		}
	}
}
