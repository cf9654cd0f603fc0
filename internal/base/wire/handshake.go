package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// A handshake is a Hello from the dialer, a Reply with the acceptor's proof, and the dialer's proof.
// Both messages start with a Preamble, which no later version may change.
const (
	PreambleSize = 8
	HelloSize    = PreambleSize + 1 + 16 + 8 + 16 + MaxRailName
	ReplySize    = PreambleSize + 1 + 16
	ProofSize    = 32

	// MaxRailName fits an IPv6 address.
	MaxRailName = 48
)

const magic = "MSTR"

// Preamble returns the bytes that name the protocol, its version and this machine's byte order.
func Preamble() []byte {
	return binary.NativeEndian.AppendUint16(le.AppendUint16([]byte(magic), Version), 1)
}

// CheckPreamble says why a peer that starts with these bytes cannot be talked to.
func CheckPreamble(b []byte) error {
	switch {
	case len(b) < PreambleSize || string(b[:4]) != magic:
		return errors.New("the peer does not speak Muster's protocol")
	case le.Uint16(b[4:]) != Version:
		return fmt.Errorf("the peer has wire version %d, and this rank has %d", le.Uint16(b[4:]), Version)
	case binary.NativeEndian.Uint16(b[6:]) != 1:
		return errors.New("the peer has another byte order")
	}
	return nil
}

// Hello opens a connection.
type Hello struct {
	// Probe asks only whether the peer is alive.
	Probe    bool
	Run      [16]byte
	From, To int32
	Nonce    [16]byte
	// Rail is the dialer's name for its own end.
	Rail string
}

// Encode returns the hello's HelloSize bytes.
func (h *Hello) Encode() []byte {
	b := append(Preamble(), 0)
	if h.Probe {
		b[PreambleSize] = 1
	}
	b = append(b, h.Run[:]...)
	b = le.AppendUint32(le.AppendUint32(b, uint32(h.From)), uint32(h.To))
	b = append(b, h.Nonce[:]...)
	var rail [MaxRailName]byte
	copy(rail[:], h.Rail)
	return append(b, rail[:]...)
}

// Decode reads a hello.
func (h *Hello) Decode(b []byte) error {
	if err := CheckPreamble(b); err != nil {
		return err
	}
	if len(b) != HelloSize || b[PreambleSize] > 1 {
		return ErrMalformed
	}
	b = b[PreambleSize:]
	*h = Hello{
		Probe: b[0] == 1, Run: [16]byte(b[1:]),
		From: int32(le.Uint32(b[17:])), To: int32(le.Uint32(b[21:])),
		Nonce: [16]byte(b[25:]), Rail: string(bytes.TrimRight(b[41:], "\x00")),
	}
	return nil
}

// Reply answers a hello.
type Reply struct {
	// Verdict is zero, or the cause for which the dialer has been declared failed.
	Verdict uint8
	Nonce   [16]byte
}

// Encode returns the reply's ReplySize bytes.
func (r *Reply) Encode() []byte { return append(append(Preamble(), r.Verdict), r.Nonce[:]...) }

// Decode reads a reply.
func (r *Reply) Decode(b []byte) error {
	if err := CheckPreamble(b); err != nil {
		return err
	}
	if len(b) != ReplySize {
		return ErrMalformed
	}
	*r = Reply{Verdict: b[PreambleSize], Nonce: [16]byte(b[PreambleSize+1:])}
	return nil
}
