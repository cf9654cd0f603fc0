package layout

import (
	"math"

	"github.com/muster-ft/muster/internal/base/wire"
)

// AppendChunks adds chunks to a message between ranks. Storage has a format of its own, which never changes.
func AppendChunks(b []byte, chunks []Chunk) []byte {
	b = wire.AppendUint(b, uint64(len(chunks)))
	for _, c := range chunks {
		b = wire.AppendText(wire.AppendText(wire.AppendText(b, c.Name), c.Type), c.GoType)
		b = wire.AppendNumbers(b, c.Element, c.Items)
		b = wire.AppendInts(wire.AppendInts(wire.AppendInts(b, c.Shape), c.Start), c.Size)
	}
	return b
}

// ReadChunks gives only chunks that pass their Check.
func ReadChunks(in *wire.Reader) []Chunk {
	number := func() int { return int(min(in.Uint(), math.MaxInt)) }
	list := func() (list []int) {
		for range in.Below(MaxDimensions + 1) {
			list = append(list, number())
		}
		return list
	}
	var chunks []Chunk
	for range in.Count() {
		c := Chunk{Name: in.Text(), Type: in.Text(), GoType: in.Text(), Element: number(), Items: number(), Shape: list(), Box: Box{list(), list()}}
		if c.Check() != nil {
			in.Fail()
			return nil
		}
		chunks = append(chunks, c)
	}
	return chunks
}
