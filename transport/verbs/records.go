//go:build verbs

package verbs

import (
	"encoding/binary"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/transport"
)

// A message holds whole records. Each has a 32-bit prefix, with a mark in its low byte and then the
// length of the payload; a head; and the payload. The mark is the length of a frame's head, or chunkMark.
const (
	prefixSize = 4
	// chunkMark has the chunk's id and offset for a head.
	chunkMark     = 0xff
	chunkHeadSize = 16
)

var le = binary.LittleEndian

func appendRecord(message []byte, mark int, head, payload []byte) []byte {
	return append(append(le.AppendUint32(message, uint32(mark)|uint32(len(payload))<<8), head...), payload...)
}

// deliver hands the records of a message to the sink.
func deliver(message []byte, sink transport.Sink) error {
	for len(message) >= prefixSize {
		mark, length := int(message[0]), int(le.Uint32(message)>>8)
		headSize, body := mark, message[prefixSize:]
		if mark == chunkMark {
			headSize = chunkHeadSize
		}
		if headSize == 0 || headSize > wire.MaxHead || length > wire.MaxPayload || headSize+length > len(body) {
			return transport.ErrCorrupt
		}
		head, payload := body[:headSize], body[headSize:headSize+length]
		message = body[headSize+length:]
		if mark == chunkMark {
			sink.Chunk(le.Uint64(head), int(le.Uint64(head[8:])), payload)
		} else {
			sink.Frame(head, payload)
		}
	}
	if len(message) > 0 {
		return transport.ErrCorrupt
	}
	return nil
}
