package tcp

import (
	"errors"
	"io"
	"sync"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/sys"
	"github.com/muster-ft/muster/transport"
)

const (
	// Most links carry little, so each has a small buffer, and borrows a large one while much is arriving.
	smallInput, largeInput = 4 << 10, 256 << 10
	// bulkReads is how many small reads in a row show that the bulk is over.
	bulkReads = 8
	// leastSpace, at the end of a large buffer, holds the rest of any frame and is worth a system call.
	leastSpace = 2 * wire.MaxPayload
)

var largeInputs = sync.Pool{New: func() any { return new([largeInput]byte) }}

// input is the receiving half of a link.
type input struct {
	in     []byte // in[parsed:] has been read and not yet delivered
	parsed int
	small  []byte // kept here while in is a large buffer
	bulk   int    // how many more reads go to a large buffer
	chunk  chunk  // the rest of the chunk that is arriving
	broken bool
}

type chunk struct {
	id           uint64
	offset, left int
}

func (l *link) Poll() bool {
	progressed, filledUp := l.read()
	if filledUp && l.chunk.left > 0 {
		l.read() // the start of a chunk was all that fitted, and the rest is likely to be there
	}
	return progressed
}

func (l *link) read() (progressed, filledUp bool) {
	if l.broken {
		return false, false
	}
	space, inPlace := l.space()
	n, err := sys.Receive(l.fd, space)
	switch {
	case err != nil && retryable(err):
		l.returnInput()
		return false, false
	case n == 0:
		l.fail(errors.Join(io.EOF, err))
	default:
		l.filled(space[:n], inPlace)
	}
	return true, n == len(space)
}

// space returns where to read to: the place of the chunk that is arriving, or else the input buffer.
func (l *link) space() (space []byte, inPlace bool) {
	if l.chunk.left > 0 {
		if target := l.sink.Target(l.chunk.id, l.chunk.offset, l.chunk.left); target != nil {
			return target, true
		}
	}
	rest := l.in[l.parsed:]
	switch {
	case l.small == nil && (l.bulk > 0 || l.chunk.left > 0 || len(rest) == cap(l.in)):
		l.small, l.in, l.parsed = l.in[:0], append(largeInputs.Get().(*[largeInput]byte)[:0], rest...), 0
	case l.parsed > 0 && cap(l.in)-len(l.in) < leastSpace:
		l.in, l.parsed = append(l.in[:0], rest...), 0
	}
	return l.in[len(l.in):cap(l.in)], false
}

// returnInput empties the buffer if all of it has been delivered, and gives a large one back.
func (l *link) returnInput() {
	if l.parsed < len(l.in) {
		return
	}
	if l.small != nil {
		largeInputs.Put((*[largeInput]byte)(l.in[:largeInput]))
		l.in, l.small = l.small, nil
	}
	l.in, l.parsed = l.in[:0], 0
}

// filled delivers all that is complete, after a read to the start of the space.
func (l *link) filled(data []byte, inPlace bool) {
	if inPlace {
		l.deliverChunk(data)
		return
	}
	l.in = l.in[:len(l.in)+len(data)]
	for n := 1; n > 0 && l.parsed < len(l.in) && !l.broken; l.parsed += n {
		n = l.parseOne(l.in[l.parsed:])
	}
	switch {
	case l.chunk.left > 0:
		l.bulk = 0 // chunks are best read to their places
	case len(data) >= smallInput/2:
		l.bulk = bulkReads
	case l.bulk > 0:
		l.bulk--
	}
	l.returnInput()
}

func (l *link) fail(err error) {
	l.broken = true
	l.sink.Broken(err)
}

func (l *link) deliverChunk(data []byte) {
	l.sink.Chunk(l.chunk.id, l.chunk.offset, data)
	l.chunk.offset += len(data)
	l.chunk.left -= len(data)
}

// parseOne returns how many bytes it used, which is 0 if it needs more.
func (l *link) parseOne(in []byte) int {
	if l.chunk.left > 0 {
		n := min(len(in), l.chunk.left)
		l.deliverChunk(in[:n])
		return n
	}
	if len(in) < prefixSize {
		return 0
	}
	switch mark, length := int(in[0]), int(le.Uint32(in)>>8); {
	case mark >= 1 && mark <= wire.MaxHead && length <= wire.MaxPayload:
		if end := prefixSize + mark + length; end <= len(in) {
			l.sink.Frame(in[prefixSize:prefixSize+mark], in[prefixSize+mark:end])
			return end
		}
	case mark == chunkMark && length <= maxChunk:
		if len(in) >= chunkStartSize {
			l.chunk = chunk{id: le.Uint64(in[prefixSize:]), offset: int(le.Uint64(in[prefixSize+8:])), left: length}
			return chunkStartSize
		}
	case mark == farewellMark:
		l.fail(transport.Farewell(length))
	default:
		l.fail(transport.ErrCorrupt)
	}
	return 0
}
