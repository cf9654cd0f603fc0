package tcp

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/internal/linktest"
)

// feed has a link read a stream that comes in pieces of a given size, and then ends.
func feed(t *testing.T, stream []byte, piece int) *linktest.Sink {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	sink := &linktest.Sink{T: t}
	l := &link{fd: fds[0], sink: sink, input: input{in: make([]byte, 0, smallInput)}}
	defer l.Close(0)
	for part := range slices.Chunk(stream, piece) {
		if sink.Err != nil {
			break
		}
		if _, err := unix.Write(fds[1], part); err != nil {
			t.Fatal(err)
		}
		for l.Poll() {
		}
	}
	if err := unix.Close(fds[1]); err != nil {
		t.Fatal(err)
	}
	if l.Poll(); sink.Err == nil || cap(l.in) > largeInput {
		t.Fatalf("the link holds %d bytes, and ended with %v", cap(l.in), sink.Err)
	}
	return sink
}

func item(mark, length int, rest string) []byte {
	return append(le.AppendUint32(nil, prefix(mark, length)), rest...)
}

var streams = map[string]struct {
	bytes []byte
	log   string
	err   error
}{
	"whole": {
		slices.Concat(item(2, 3, "hdpay"), item(chunkMark, 4, "12345678abcdefghdata"), item(1, 0, "h"), item(farewellMark, 7, "late")),
		"(hd|pay)data(h|)", transport.Farewell(7),
	},
	"cut short":         {item(2, 3, "hdpa"), "", io.EOF},
	"no head":           {item(0, 1, "p"), "", transport.ErrCorrupt},
	"oversized head":    {item(wire.MaxHead+1, 0, ""), "", transport.ErrCorrupt},
	"oversized payload": {item(1, wire.MaxPayload+1, ""), "", transport.ErrCorrupt},
	"oversized chunk":   {item(chunkMark, maxChunk+1, ""), "", transport.ErrCorrupt},
}

func TestStreamsAreParsed(t *testing.T) {
	for name, stream := range streams {
		if sink := feed(t, stream.bytes, 1); string(sink.Log) != stream.log || !errors.Is(sink.Err, stream.err) {
			t.Errorf("%s: got %q and %v", name, sink.Log, sink.Err)
		}
	}
}

// FuzzStream checks that what is delivered does not depend on how the stream was cut into packets.
func FuzzStream(f *testing.F) {
	for _, stream := range streams {
		f.Add(stream.bytes, uint8(2))
	}
	f.Add(item(1, 2*smallInput, string(make([]byte, 2*smallInput+1))), uint8(255))
	f.Fuzz(func(t *testing.T, stream []byte, piece uint8) {
		coarse, fine := feed(t, stream, 16<<10), feed(t, stream, int(piece)+1)
		if !bytes.Equal(coarse.Log, fine.Log) || coarse.Err.Error() != fine.Err.Error() {
			t.Fatalf("%q and %v, but in small pieces %q and %v", coarse.Log, coarse.Err, fine.Log, fine.Err)
		}
	})
}
