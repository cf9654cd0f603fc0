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
