package unixsock

import (
	"encoding/binary"
	"io"
	"math"

	"github.com/muster-ft/muster/transport"
)

// The stream is a sequence of records, each of one of these kinds.
const (
	frameKind = iota + 1
	chunkKind
	farewellKind
)

const maxChunk = 64 << 10

// header starts a record. The head and then the data follow it.
type header struct {
	Kind     uint8
	Farewell transport.Farewell
	HeadSize uint8
	DataSize uint32
	// ID and Offset are a chunk's.
	ID, Offset uint64
}

type record struct {
	header
	head, data []byte
}

// encode copies a record into a new slice.
func encode(h header, head, data []byte) []byte {
	h.HeadSize, h.DataSize = uint8(len(head)), uint32(len(data))
	b := make([]byte, 0, binary.Size(h)+len(head)+len(data))
	b, _ = binary.Append(b, binary.LittleEndian, h) // cannot fail for a type of fixed size
	return append(append(b, head...), data...)
}

// readRecord returns the next frame or chunk. A farewell ends the stream, and is returned as the error.
func readRecord(stream io.Reader) (record, error) {
	var h header
	if err := binary.Read(stream, binary.LittleEndian, &h); err != nil {
		return record{}, err
	}
	// Check every length before allocating.
	switch {
	case h.Kind == farewellKind:
		return record{}, h.Farewell
	case h.Kind == frameKind && h.HeadSize > 0 && h.HeadSize <= transport.MaxHead && h.DataSize <= transport.MaxPayload:
	case h.Kind == chunkKind && h.HeadSize == 0 && h.DataSize <= maxChunk && h.Offset <= math.MaxInt-maxChunk:
	default:
		return record{}, transport.ErrCorrupt
	}
	body := make([]byte, int(h.HeadSize)+int(h.DataSize))
	_, err := io.ReadFull(stream, body)
	return record{h, body[:h.HeadSize], body[h.HeadSize:]}, err
}
