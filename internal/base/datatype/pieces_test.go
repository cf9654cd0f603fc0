package datatype

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"
)

func TestLongCopiesEqualTheBuiltIns(t *testing.T) {
	const n = 2*longestCall + 5
	data := make([]byte, n+100)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for _, shift := range [][2]int{{0, 100}, {100, 0}, {0, 0}} {
		got, want := slices.Clone(data), slices.Clone(data)
		if Copy(got[shift[0]:][:n], got[shift[1]:]) != copy(want[shift[0]:][:n], want[shift[1]:]) || !bytes.Equal(got, want) {
			t.Errorf("a copy to %d from %d differs", shift[0], shift[1])
		}
	}
	if !bytes.Equal(Clone(data), data) || !bytes.Equal(Append(data[:n:n], data), slices.Concat(data[:n], data)) {
		t.Error("Clone or Append differs")
	}
}

//go:norace
func halfWritten(memory []byte) bool { return memory[0] != memory[len(memory)-1] }

func TestLongCopiesCanBePreempted(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const size, tries = 8 * longestCall, 1000
	sources, dst := [][]byte{bytes.Repeat([]byte{1}, size), bytes.Repeat([]byte{2}, size)}, make([]byte, size)
	or, _ := BitOr.Kernel(byteType)
	for name, write := range map[string]func(src []byte){
		"Pack":   func(src []byte) { Bytes(src).Pack(dst, 0) },
		"Unpack": func(src []byte) { Bytes(dst).Unpack(src, 0) },
		"kernel": func(src []byte) { or(dst, src, src) },
	} {
		var seen, over atomic.Bool
		go func() {
			for i := 0; i < tries && !seen.Load(); i++ {
				write(sources[i%2])
			}
			over.Store(true)
		}()
		for ; !over.Load(); runtime.Gosched() {
			seen.CompareAndSwap(false, halfWritten(dst))
		}
		if !seen.Load() {
			t.Errorf("%s never gave up its thread", name)
		}
	}
}

func TestColumnsAreRelatedAsTheirBlocksAre(t *testing.T) {
	memory := make([]byte, 200)
	rapid.Check(t, func(t *rapid.T) {
		stride := rapid.IntRange(2, 6).Draw(t, "stride")
		column := func(count int) (b Buffer, at []int) {
			start, block := rapid.IntRange(0, 14).Draw(t, "start"), rapid.IntRange(1, stride-1).Draw(t, "block")
			for i := range count * block {
				at = append(at, start+i/block*stride+i%block)
			}
			return Strided(memory[start:], count, block, stride), at
		}
		small, mine := column(2)
		large, theirs := column(12)
		offset, want := rapid.IntRange(0, len(theirs)-len(mine)).Draw(t, "offset"), Apart
		if slices.Equal(mine, theirs[offset:][:len(mine)]) {
			want = Within
		} else if slices.ContainsFunc(mine, func(i int) bool { return slices.Contains(theirs, i) }) {
			want = Overlapping
		}
		if got := Relate(small, large, offset); got != want {
			t.Fatalf("got %d, want %d", got, want)
		}
	})
}
