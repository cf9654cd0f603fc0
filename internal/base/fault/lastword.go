package fault

import "time"

// Lifelines is how many members each one watches for a LastWord, and by how many it is watched.
const Lifelines = 4

// LastWord says that a lifeline was closed in good order and with no farewell, which only the kernel does, for a
// process that has ended. A reset or a silence is no such thing: the network can make those.
type LastWord struct {
	// RoundTrip is how long that connection had taken to make.
	RoundTrip time.Duration
}

func (LastWord) Error() string { return "the peer's kernel has closed the lifeline" }
