//go:build linux && !amd64

package shm

func storeWord(s *slot, word uint64) { s.word.Store(word) }

func prefetch(*byte) {}
