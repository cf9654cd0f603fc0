// Package service lists the control messages that the members of a job send each other above the PML, and
// encodes them. Packages agree and osc encode the bodies of their own.
package service

import (
	"encoding/binary"
	"math"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/wire"
)

// The kinds of message. The values are on the wire.
const (
	// These four are Notices.
	Agree  uint8 = iota // an agree.Message
	Retire              // an agree.Message of the retirement, or of a claim's confirmation
	Revoke
	Absent // the sender does not have the context, and never will

	Verdicts // a list of verdicts
	Abort    // the text that follows ErrAborted's
	Flush    // answered by Flushed
	Flushed
	Goodbye // pairs of a context and the first agreement that the sender will not join

	// These are Notices too.
	Window // an osc message
	Ping   // answered only by Absent; one with a body is passed on round the ring
	Letter // a subject and a text, between members that are making a communicator

	Inquiry // whether the program deals with failures, which one of the next two answers
	Tolerant
	Intolerant

	// These are Notices with no context, which have a port's serial number and a client's ticket.
	Knock
	Withdrawal
)

// Notice is a message about one context. With the sender's earlier ones, it carries all that the sender knows of who has
// gone from that context, so that the receiver reads the body with at least the same knowledge.
type Notice struct {
	Kind     uint8
	Context  uint64
	Verdicts []fault.Verdict
	Absent   []int // ranks
	Body     []byte
}

// AppendNotice encodes all of a Notice but its body. The verdicts are those on the failed ranks of a
// communicator that has these members.
func AppendNotice(b []byte, context uint64, members []int, failures []fault.Failure, absent []int) []byte {
	b = wire.AppendUint(binary.LittleEndian.AppendUint64(b, context), uint64(len(failures)))
	for _, f := range failures {
		b = appendVerdict(b, fault.Verdict{Member: members[f.Rank], Cause: f.Cause})
	}
	return wire.AppendInts(b, absent)
}

// ReadNotice decodes one for a job with at most so many members. Its Body is part of body.
func ReadNotice(kind uint8, body []byte, members int) (Notice, error) {
	if len(body) < contextSize {
		return Notice{}, wire.ErrMalformed
	}
	r := wire.NewReader(body[contextSize:])
	m := Notice{Kind: kind, Context: binary.LittleEndian.Uint64(body), Verdicts: readVerdicts(&r, members), Absent: r.Ints(), Body: r.Rest()}
	return m, r.Err()
}

// contextSize is that of the id that begins a notice. It is a hash, so a varint would be longer.
const contextSize = 8

// ReadPlainNotice is ReadNotice for the usual one, with no verdict and no absent rank. It reports false for any other.
func ReadPlainNotice(body []byte) (context uint64, rest []byte, ok bool) {
	if len(body) < contextSize+2 || body[contextSize]|body[contextSize+1] != 0 {
		return 0, nil, false
	}
	return binary.LittleEndian.Uint64(body), body[contextSize+2:], true
}

// AppendVerdicts encodes a list of verdicts.
func AppendVerdicts(b []byte, verdicts ...fault.Verdict) []byte {
	b = wire.AppendUint(b, uint64(len(verdicts)))
	for _, v := range verdicts {
		b = appendVerdict(b, v)
	}
	return b
}

func appendVerdict(b []byte, v fault.Verdict) []byte {
	return wire.AppendUint(wire.AppendUint(b, uint64(v.Member)), uint64(v.Cause))
}

// ReadVerdicts decodes a list for a job with at most so many members.
func ReadVerdicts(body []byte, members int) ([]fault.Verdict, error) {
	r := wire.NewReader(body)
	verdicts := readVerdicts(&r, members)
	return verdicts, r.Err()
}

func readVerdicts(r *wire.Reader, members int) []fault.Verdict {
	var verdicts []fault.Verdict
	for range r.Count() {
		v := fault.Verdict{Member: r.Below(members), Cause: fault.Cause(r.Below(math.MaxUint8))}
		if !v.Cause.Valid() {
			r.Fail()
			return nil
		}
		verdicts = append(verdicts, v)
	}
	return verdicts
}

// AppendGoodbye adds one context to a Goodbye, with the first agreement on it that the sender will not join.
func AppendGoodbye(b []byte, context, limit uint64) []byte {
	return wire.AppendUint(wire.AppendUint(b, context), limit)
}

// ReadGoodbye returns the limit of each context that a Goodbye names.
func ReadGoodbye(body []byte) (map[uint64]uint64, error) {
	limits := map[uint64]uint64{}
	r := wire.NewReader(body)
	for r.More() {
		id := r.Uint()
		limits[id] = r.Uint()
	}
	return limits, r.Err()
}
