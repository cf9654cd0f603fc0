// Package linktest has the sink that the links' fuzz tests share.
package linktest

import (
	"fmt"
	"testing"

	"github.com/muster-ft/muster/internal/base/wire"
)

// Sink fails its test when a link breaks the contract, and logs what it is given.
type Sink struct {
	T *testing.T
	// Log does not depend on how chunks were cut up on the way.
	Log []byte
	Err error
}

// Frame implements transport.Sink.
func (s *Sink) Frame(head, payload []byte) {
	if s.Err != nil || len(head) == 0 || len(head) > wire.MaxHead || len(payload) > wire.MaxPayload {
		s.T.Fatalf("a frame of %d+%d bytes, after error %v", len(head), len(payload), s.Err)
	}
	s.Log = fmt.Appendf(s.Log, "(%s|%s)", head, payload)
}

// Chunk implements transport.Sink.
func (s *Sink) Chunk(_ uint64, _ int, data []byte) {
	if s.Err != nil {
		s.T.Fatalf("a chunk after error %v", s.Err)
	}
	s.Log = append(s.Log, data...)
}

// Broken implements transport.Sink.
func (s *Sink) Broken(err error) {
	if s.Err != nil || err == nil {
		s.T.Fatalf("broken by %v, and then by %v", s.Err, err)
	}
	s.Err = err
}

// Target implements transport.Sink.
func (*Sink) Target(uint64, int, int) []byte { return nil }

// Ready implements transport.Sink.
func (*Sink) Ready() {}
