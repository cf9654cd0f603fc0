package shm

// storeWord is s.word.Store that lets the word follow the body into the line at once, before the reader can
// take the line back.
//
//go:noescape
func storeWord(s *slot, word uint64)

// prefetch asks for a byte's line, to read it.
//
//go:noescape
func prefetch(at *byte)
