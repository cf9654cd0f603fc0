package heartbeat

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"hash"

	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/job/settings"
	"github.com/muster-ft/muster/internal/mpi/node/internal/heartbeat/rules"
)

// datagram is one note, as it travels. An HMAC of these fields follows them.
type datagram struct {
	From, To int32
	// Sequence rises with each datagram of the sender.
	Sequence uint64
	Note     rules.Note
}

var (
	bodyBytes     = binary.Size(datagram{})
	datagramBytes = bodyBytes + sha256.Size
)

// seal makes and checks the datagrams of one member of one run.
type seal struct {
	self   int
	mac    hash.Hash
	sent   uint64
	latest map[int]uint64 // the sequence of each sender
}

func newSeal(run roster.Run, self int) *seal {
	// With a key of its own, no datagram is good in another run or as part of a handshake.
	key := hmac.New(sha256.New, run.Secret[:])
	key.Write([]byte("muster heartbeats"))
	key.Write(run.ID[:])
	return &seal{self: self, mac: hmac.New(sha256.New, key.Sum(nil)), latest: map[int]uint64{}}
}

// wrap overwrites buffer with a note's datagram.
func (s *seal) wrap(buffer []byte, to int, n rules.Note) []byte {
	s.sent++
	buffer, _ = binary.Append(buffer[:0], binary.LittleEndian, &datagram{int32(s.self), int32(to), s.sent, n}) // its size is fixed
	s.mac.Reset()
	s.mac.Write(buffer)
	return s.mac.Sum(buffer)
}

// unwrap accepts each datagram that a member has made for this one at most once, and none that a later has overtaken.
func (s *seal) unwrap(received []byte) (from int, n rules.Note, ok bool) {
	if len(received) != datagramBytes {
		return 0, n, false
	}
	var sum [sha256.Size]byte
	s.mac.Reset()
	s.mac.Write(received[:bodyBytes])
	if !hmac.Equal(s.mac.Sum(sum[:0]), received[bodyBytes:]) {
		return 0, n, false
	}
	var d datagram
	_, _ = binary.Decode(received, binary.LittleEndian, &d) // it is long enough
	from, n = int(d.From), d.Note
	timed := n.Kind != rules.Accept && n.Kind != rules.Release
	if int(d.To) != s.self || d.Sequence <= s.latest[from] || timed && settings.CheckFailureTimeout(n.Timeout) != nil {
		return 0, n, false
	}
	s.latest[from] = d.Sequence
	return from, n, true
}

func (s *seal) forget(member int) { delete(s.latest, member) }
