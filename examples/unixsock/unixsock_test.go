package unixsock

import (
	"bytes"
	"errors"
	"testing"

	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/transporttest"
)

func TestConformance(t *testing.T) { transporttest.Run(t, New) }

// The suite has only a sound peer, so a transport tests its own framing.
func TestBadRecordsAreRefused(t *testing.T) {
	for name, encoded := range map[string][]byte{
		"no kind":      encode(header{}, []byte{1}, nil),
		"no head":      encode(header{Kind: frameKind}, nil, nil),
		"long head":    encode(header{Kind: frameKind}, make([]byte, transport.MaxHead+1), nil),
		"long payload": encode(header{Kind: frameKind}, []byte{1}, make([]byte, transport.MaxPayload+1)),
		"long chunk":   encode(header{Kind: chunkKind}, nil, make([]byte, maxChunk+1)),
		"far chunk":    encode(header{Kind: chunkKind, Offset: 1 << 63}, nil, []byte{1}),
	} {
		if _, err := readRecord(bytes.NewReader(encoded)); !errors.Is(err, transport.ErrCorrupt) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
