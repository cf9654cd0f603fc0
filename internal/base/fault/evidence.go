package fault

// Source says how a verdict came to be known.
type Source uint8

// The sources.
const (
	// Witnessed is proof that this member holds itself.
	Witnessed Source = iota
	// Relayed is a peer's word.
	Relayed
	// Recorded is etcd's word, which everyone gets.
	Recorded
)

// Reach says whether a member has a working link. The lack of one condemns nobody: it is what the
// failure detector starts from.
type Reach uint8

// The reaches.
const (
	Linked Reach = iota
	// Silent means that no link has come up yet, or that none carries anything.
	Silent
	// Severed means that the last link was closed or reset, as happens when a process ends.
	Severed
)
