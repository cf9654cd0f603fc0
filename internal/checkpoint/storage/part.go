package storage

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/muster-ft/muster/internal/checkpoint/layout"
)

const (
	// blockSize is how much data one checksum covers.
	blockSize = 64 << 10
	// maxData bounds a version, so that no sum of sizes overflows.
	maxData = 1 << 62
)

// A Part is one file of data, followed by a table of its blocks' checksums.
// It comes from WritePart or a decoder, and never changes.
type Part struct {
	// ID is the version for which it was written.
	ID ID
	// Layer is 0 for state that changes. Later manifests may list the parts of higher layers again.
	Layer, Rank int
	// Chunks have their data end to end. GoType is not stored.
	Chunks []layout.Chunk
	// Sum is the checksum of the table. It ties the manifest to these very bytes.
	Sum uint32

	size int
}

// Bytes is the size of the data.
func (p *Part) Bytes() int { return p.size }

// Name is that of the file.
func (p *Part) Name() string { return p.file().String() }

func (p *Part) file() file { return file{kind: partFile, id: p.ID, layer: p.Layer, rank: p.Rank} }

func (p *Part) tableSize() int { return (p.size + blockSize - 1) / blockSize * sumSize }

func (p *Part) checkSize(size int) error {
	if want := p.size + p.tableSize(); size != want {
		return damage(p.Name(), fmt.Errorf("it has %d bytes, and should have %d", size, want))
	}
	return nil
}

// addChunks checks chunks, and adds their bytes to total.
func addChunks(total int, chunks []layout.Chunk) (int, error) {
	for i := range chunks {
		c := chunks[i]
		if len(c.Shape) == 0 {
			c.Shape = nil // as it will be read
		}
		if err := c.Check(); err != nil {
			return 0, fmt.Errorf("array %q: %w", c.Name, err)
		}
		if c.Bytes() > maxData-total {
			return 0, errors.New("the arrays are too large")
		}
		total += c.Bytes()
	}
	return total, nil
}

// WritePart stores data[i] as chunk i's, durably. It makes no copy, and soon stops once ctx has ended.
func (s *Store) WritePart(ctx context.Context, id ID, layer, rank int, chunks []layout.Chunk, data [][]byte) (Part, error) {
	size, err := addChunks(0, chunks)
	if err == nil && !slices.EqualFunc(chunks, data, func(c layout.Chunk, b []byte) bool { return c.Bytes() == len(b) }) {
		err = errors.New("the data has not the sizes of the chunks")
	}
	if err != nil {
		return Part{}, s.wrapVersion(id, err)
	}
	p := Part{ID: id, Layer: layer, Rank: rank, size: size}
	for _, c := range chunks {
		c.GoType = ""
		p.Chunks = append(p.Chunks, c)
	}
	content := Content{Size: size + p.tableSize(), Pieces: func(yield func([]byte) bool) {
		// A piece is still in the cache when the backend copies it.
		const pieceSize = 4 * blockSize
		sums := summer{table: make([]byte, 0, p.tableSize())}
		for _, b := range data {
			for piece := range slices.Chunk(b, pieceSize) {
				if s.Pause != nil {
					s.Pause()
				}
				if sums.add(piece); !yield(piece) {
					return
				}
			}
		}
		sums.endBlock()
		p.Sum = checksum(sums.table)
		yield(sums.table)
	}}
	if err := s.put(ctx, p.file(), content, Replace); err != nil {
		return Part{}, s.wrapVersion(id, err)
	}
	return p, nil
}

// A summer makes a part's table.
type summer struct {
	table  []byte
	sum    uint32
	filled int
}

func (s *summer) add(b []byte) {
	for len(b) > 0 {
		n := min(len(b), blockSize-s.filled)
		s.sum, s.filled, b = crc32.Update(s.sum, castagnoli, b[:n]), s.filled+n, b[n:]
		if s.filled == blockSize {
			s.endBlock()
		}
	}
}

func (s *summer) endBlock() {
	if s.filled > 0 {
		s.table, s.sum, s.filled = binary.LittleEndian.AppendUint32(s.table, s.sum), 0, 0
	}
}
