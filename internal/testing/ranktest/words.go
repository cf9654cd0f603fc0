package ranktest

// Word is what a message with a given salt holds at index i. No two words of a test are alike.
func Word(salt, i int) uint64 { return (uint64(salt)<<32 + uint64(i) + 1) * 0x9e3779b97f4a7c15 }

// Fill makes words the message with a given salt, and returns them.
func Fill(words []uint64, salt int) []uint64 {
	for i := range words {
		words[i] = Word(salt, i)
	}
	return words
}

// Verify ends the rank unless words are the message with a given salt.
func (r *Rank) Verify(words []uint64, salt int) {
	r.Helper()
	for i, w := range words {
		if w != Word(salt, i) {
			r.Fatalf("word %d of %d is not that of message %#x", i, len(words), salt)
		}
	}
}

// WordsIn returns zeroed words that take so many bytes.
func WordsIn(bytes int) []uint64 { return make([]uint64, bytes/8) }
