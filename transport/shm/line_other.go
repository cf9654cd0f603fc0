//go:build !amd64

package shm

func storeWord(s *slot, word uint64, _ *slot) { s.word.Store(word) }

func prefetch(*slot) {}
