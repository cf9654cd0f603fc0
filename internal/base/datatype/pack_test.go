package datatype

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestBlocksOfEverySizeMoveToTheirPlaces(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count, gap := rapid.IntRange(2, 9).Draw(t, "count"), rapid.IntRange(1, 9).Draw(t, "gap")
		for block := 1; block <= len(blockLoops); block++ {
			memory := make([]byte, (count-1)*(block+gap)+block)
			start := rapid.IntRange(0, count*block).Draw(t, "start")
			data := make([]byte, rapid.IntRange(0, count*block-start).Draw(t, "length"))
			want := slices.Clone(memory)
			for i := range data {
				data[i] = byte(1 + i%251)
				want[(start+i)/block*(block+gap)+(start+i)%block] = data[i]
			}
			b, packed := Strided(memory, count, block, block+gap), make([]byte, len(data))
			if b.Unpack(data, start); !bytes.Equal(memory, want) {
				t.Fatalf("blocks of %d unpack to %v, not %v", block, memory, want)
			}
			if b.Pack(packed, start); !bytes.Equal(packed, data) {
				t.Fatalf("blocks of %d pack to %v, not %v", block, packed, data)
			}
		}
	})
}

func TestPackAllIsPack(t *testing.T) {
	words := make([]uint32, 1<<20)
	for i := range words {
		words[i] = uint32(i)
	}
	for i, b := range []Buffer{
		Slice(words), Strided(words, 20000, 34, 37), Strided(words, 20000, 33, 37), Strided(words, 40000, 16, 17),
		Subarray(words, []int{100, 100, 100}, []int{1, 2, 3}, []int{98, 97, 90}),
		Subarray(words, []int{8, 8, 50, 300}, []int{1, 0, 1, 0}, []int{7, 7, 48, 296}),
	} {
		for _, skip := range []int{0, 4, 8} {
			got, want := make([]byte, skip+b.Size()+64), make([]byte, skip+b.Size()+64)
			b.PackAll(got[skip:])
			if b.Pack(want[skip:][:b.Size()], 0); b.Size() < 2<<20 || !bytes.Equal(got, want) {
				t.Errorf("buffer %d, of %d bytes, differs at an offset of %d", i, b.Size(), skip)
			}
		}
	}
}
