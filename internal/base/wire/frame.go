// Package wire defines what members say to each other: frames, and the handshake before them.
// Numbers are little-endian. Every decoder checks lengths before it allocates.
package wire

import (
	"encoding/binary"
	"errors"
	"math"
)

// Version changes with any change to the frames, the handshake or a transport's framing.
const Version = 8

// The limits of a frame, the same on every transport so that a frame can move to any link.
const (
	MaxHead    = 56
	MaxPayload = 32 << 10
)

// MaxStaged is the largest get or put for which a device does not hold on to the caller's buffer.
const MaxStaged = 64 << 10

// ErrMalformed is the error of every decoder.
var ErrMalformed = errors.New("malformed frame")

var le = binary.LittleEndian

// Kind is the first byte of a frame's head.
type Kind uint8

// Frames up to KindService are sequenced: each takes the next 64-bit number of its sender's stream
// to this peer. The numbers are implied by position, counting from the link's last KindResume.
const (
	KindEager    Kind = iota + 1 // Envelope; the payload is the message
	KindRTS                      // Offer; the payload is nothing, a Region or the message
	KindCTS                      // send [Offset, Offset+Length) of transfer ID in chunks; Code may be More or Share
	KindPut                      // write that range to the Region in the payload
	KindPutDone                  // Length bytes from Offset are written, and no more will be
	KindFIN                      // the receiver has finished with transfer ID; Code is an Outcome
	KindCancel                   // take the offer back unless it has matched
	KindWithdraw                 // stop reading the sender's memory, and answer KindFIN
	KindHalt                     // stop writing the receiver's memory, and answer KindPutDone
	KindRetract                  // the offer is void, matched or not
	KindAsk                      // may the transfer be delivered? Answer KindConsent
	KindConsent                  // it will not be retracted
	KindRewind                   // all that the transfer has moved is dropped; answer KindRenew
	KindRenew                    // it is offered again, with the id in Offset and the Guard in Code
	KindRegion                   // the Region that an offer promised is the payload, or there will be none
	KindCredit                   // Length more bytes may be sent eagerly
	KindForget                   // shared segment ID has been freed
	KindAnnounce                 // an Offer's envelope and size; otherwise the first KindFragment of that message
	KindFragment                 // the payload is part of the next KindEager's message, and comes before that frame's own
	KindHandle                   // the payload tells the receiver's device where transfer ID lies; without one it cannot be pulled
	KindService                  // a fragment for service Code, with Length bytes still to come; see ServiceSize

	KindAck    // ID sequenced frames have arrived in all, and Offset bytes of chunks on this link; Code may be Echoed
	KindResume // the next sequenced frame on this link has number ID; Code may be FailedOver
	KindEcho   // acknowledge on this link at once
	KindEvict  // close all links to the sender, unless they are needed
)

// Echoed is the Code of a KindAck that answers a KindEcho.
const Echoed = 1

// FailedOver is the Code of a KindResume whose stream comes from a rail that has failed.
const FailedOver = 1

// Unmatched is the Code of a KindRewind for a message that no receive or probe has matched.
const Unmatched = 1

// The Codes of a KindCTS.
const (
	More  = 1 // the receiver needs another KindCTS to be served before it can deliver
	Share = 2 // it asks for no range, but for a KindHandle
)

// Sequenced reports whether frames of this kind are numbered and retransmitted.
func (k Kind) Sequenced() bool { return k <= KindService }

// Outcome is the Code of a KindFIN frame.
type Outcome = uint8

// The outcomes of a transfer.
const (
	Delivered Outcome = iota
	Canceled
	Withdrawn
	Matched // it is too late to cancel, and the transfer goes on without reading the sender's memory
	Refused // the receiver has closed
)

// Sizes of the encodings.
const (
	EnvelopeSize = 24
	OfferSize    = 40
	ControlSize  = 32
	// ServiceSize is that of a last KindService, which stops after its Code. A short message then fits a cache line.
	ServiceSize = 2
)

// Envelope is what matching looks at.
type Envelope struct {
	Context uint64
	Source  uint32
	Tag     uint32
	// Meta is the sender's element size, a collective's signature, or an active message's header length.
	Meta  uint32
	Space uint8
}

// Encode writes the head of a frame of the given kind.
func (e *Envelope) Encode(head *[EnvelopeSize]byte, kind Kind) {
	le.PutUint64(head[0:], uint64(kind)|uint64(e.Space)<<8|uint64(e.Source)<<32)
	le.PutUint64(head[8:], e.Context)
	le.PutUint64(head[16:], uint64(e.Tag)|uint64(e.Meta)<<32)
}

// Decode reads an envelope.
func (e *Envelope) Decode(head []byte) error {
	if len(head) != EnvelopeSize {
		return ErrMalformed
	}
	e.Space, e.Source, e.Context = head[1], le.Uint32(head[4:]), le.Uint64(head[8:])
	e.Tag, e.Meta = le.Uint32(head[16:]), le.Uint32(head[20:])
	if e.Source|e.Tag > math.MaxInt32 {
		return ErrMalformed
	}
	return nil
}

// EncodeEager is Encode for a KindEager frame in space 0.
func EncodeEager(head *[EnvelopeSize]byte, context uint64, source, tag, meta uint32) {
	le.PutUint64(head[0:], uint64(KindEager)|uint64(source)<<32)
	le.PutUint64(head[8:], context)
	le.PutUint64(head[16:], uint64(tag)|uint64(meta)<<32)
}

// DecodeEager reads the head of a KindEager frame in space 0, and reports false for any other. The
// source and tag are not checked.
func DecodeEager(head []byte) (context uint64, source, tag uint32, ok bool) {
	if len(head) != EnvelopeSize || le.Uint32(head) != uint32(KindEager) {
		return 0, 0, 0, false
	}
	return le.Uint64(head[8:]), le.Uint32(head[4:]), le.Uint32(head[16:]), true
}

// Carries says what follows an offer.
type Carries uint8

// What an offer may carry.
const (
	CarriesNothing Carries = iota
	CarriesRegion
	CarriesData
	CarriesChunks    // they follow, unasked
	CarriesPromise   // a KindRegion follows
	CarriesStaged    // nothing, and the data is on a device
	CarriesShareable // the same, and the receiver's device may ask to read it
)

// Guard is what keeps a receiver from delivering a message that its sender has retracted.
type Guard uint8

// The guards.
const (
	Unguarded Guard = iota // it is never retracted
	ByTicket               // the link's referee decides
	ByConsent              // the last step is the sender's: a chunk, a put, or else a KindConsent
)

// Offer is the head of a KindRTS: it announces a message whose sender waits for a KindFIN.
type Offer struct {
	Envelope
	ID      uint64
	Size    int
	Carries Carries
	Guard   Guard
	// Attended is set when the sender is waiting, and so can do its share of the copying at once.
	Attended bool
}

// Encode writes the head of an offer.
func (o *Offer) Encode(head *[OfferSize]byte) {
	o.Envelope.Encode((*[EnvelopeSize]byte)(head[:]), KindRTS)
	head[2], head[3] = byte(o.Carries), byte(o.Guard)<<1
	if o.Attended {
		head[3] |= 1
	}
	le.PutUint64(head[24:], o.ID)
	le.PutUint64(head[32:], uint64(o.Size))
}

// Decode reads an offer, and checks that the payload is what it announces.
func (o *Offer) Decode(head []byte, payload int) error {
	if len(head) != OfferSize || o.Envelope.Decode(head[:EnvelopeSize]) != nil {
		return ErrMalformed
	}
	o.Carries, o.Guard, o.Attended = Carries(head[2]), Guard(head[3]>>1), head[3]&1 != 0
	o.ID, o.Size = le.Uint64(head[24:]), int(le.Uint64(head[32:]))
	switch {
	case o.Size < 0, o.Guard > ByConsent:
	case (o.Carries == CarriesNothing || o.Carries == CarriesStaged || o.Carries == CarriesShareable) && payload == 0,
		o.Carries == CarriesPromise && payload == 0,
		o.Carries == CarriesChunks && payload == 0 && o.Size > 0,
		o.Carries == CarriesRegion && isRegionSize(payload),
		o.Carries == CarriesData && payload == o.Size:
		return nil
	}
	return ErrMalformed
}

// EncodeAnnouncement is Encode for a KindAnnounce.
func (o *Offer) EncodeAnnouncement(head *[OfferSize]byte) {
	o.Encode(head)
	head[0] = byte(KindAnnounce)
}

// Control is the head of every other frame. Its Kind says what the fields mean.
type Control struct {
	Kind           Kind
	Code           uint8
	ID             uint64
	Offset, Length int
}

// Encode writes the head.
func (c *Control) Encode(head *[ControlSize]byte) {
	le.PutUint64(head[0:], uint64(c.Kind)|uint64(c.Code)<<8)
	le.PutUint64(head[8:], c.ID)
	le.PutUint64(head[16:], uint64(c.Offset))
	le.PutUint64(head[24:], uint64(c.Length))
}

// Decode reads the head. Offset+Length does not overflow.
func (c *Control) Decode(head []byte) error {
	if len(head) != ControlSize {
		return ErrMalformed
	}
	c.Kind, c.Code, c.ID = Kind(head[0]), head[1], le.Uint64(head[8:])
	c.Offset, c.Length = int(le.Uint64(head[16:])), int(le.Uint64(head[24:]))
	if c.Kind < KindCTS || c.Kind > KindEvict || c.Offset < 0 || c.Length < 0 || c.Offset+c.Length < 0 {
		return ErrMalformed
	}
	return nil
}
