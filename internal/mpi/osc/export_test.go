package osc

// Unchecked returns a layout whose overlap only its target can notice.
func (l *Layout) Unchecked() *Layout {
	unchecked := *l
	unchecked.overlaps = false
	return &unchecked
}
