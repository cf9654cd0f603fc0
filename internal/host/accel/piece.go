package accel

import "slices"

const (
	// PieceBytes is the size of a pinned piece, and Depth how many of them one transfer may hold.
	PieceBytes = 1 << 20
	Depth      = 4

	pinnedPieces = 32
	// A transfer that finds no pinned piece and holds none gets one from the heap. So it never waits for other
	// transfers, whose peers may be frozen, or waiting for it.
	heapPieceBytes = 64 << 10
)

// Piece is host memory through which data is staged.
type Piece struct {
	Bytes  []byte
	pinned bool
}

func (d *Device) pin() {
	// A device that can pin nothing is only slower.
	if memory, err := d.driver.Pin(pinnedPieces * PieceBytes); err == nil {
		d.pinned = slices.Collect(slices.Chunk(memory, PieceBytes))
	}
}

// Piece returns up to size bytes for a transfer that holds so many pieces. It reports false if the transfer must
// first give one back.
func (d *Device) Piece(size, held int) (Piece, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch last := len(d.pinned) - 1; {
	case last >= 0 && held < Depth:
		p := Piece{d.pinned[last][:min(size, PieceBytes)], true}
		d.pinned = d.pinned[:last]
		return p, true
	case held == 0:
		return Piece{Bytes: make([]byte, min(size, heapPieceBytes))}, true
	}
	return Piece{}, false
}

// Return takes back a piece that no copy uses.
func (d *Device) Return(p Piece) {
	if p.pinned {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.pinned = append(d.pinned, p.Bytes[:PieceBytes])
	}
}

// PiecesInUse is for tests.
func (d *Device) PiecesInUse() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return pinnedPieces - len(d.pinned)
}
