package shm

// storeWord is s.word.Store that lets the word follow the body into the line at once, before the reader can
// take the line back. It also asks for a later slot's line, so that a burst does not wait for each in turn.
//
//go:noescape
func storeWord(s *slot, word uint64, later *slot)

// prefetch asks for a slot's line, to read it.
//
//go:noescape
func prefetch(s *slot)
