package stream

import "fmt"

// AckAfterBytes is how much a link receives before it acknowledges without waiting for the next sweep.
const AckAfterBytes = 256 << 10

// rideAfterBytes is how much makes an acknowledgement worth adding to frames that leave anyway. It keeps the
// peer's outbox short enough to stay in the cache.
const rideAfterBytes = 16 << 10

// Reader is the receiving side of one link: its place in the peer's stream, and the acknowledgement that it owes.
// The zero Reader has had no resume.
type Reader struct {
	next    uint64 // the number of the link's next frame
	resumed bool
	ackDue  bool
	echo    bool // the peer has asked for the acknowledgement
	unacked int  // bytes
}

// Received returns the number of the next frame to accept, which is what an acknowledgement carries.
func (s *Stream) Received() uint64 { return s.received }

// Resume notes that the link's next frame has this number. It fails if that would leave a gap.
func (s *Stream) Resume(r *Reader, number uint64) error {
	if number > s.received {
		return fmt.Errorf("frames %d to %d are missing", s.received, number-1)
	}
	r.next, r.resumed = number, true
	return nil
}

// IsResumed reports that the link's frames have numbers. Until then a sequenced frame is an error.
func (r *Reader) IsResumed() bool { return r.resumed }

// Arrive counts a frame on a link that IsResumed, and reports whether it is new. Otherwise another link has
// delivered it.
func (s *Stream) Arrive(r *Reader) (fresh bool) {
	r.next++
	if r.next <= s.received {
		return false
	}
	s.received++
	return true
}

// Reject takes back the new frame that has just arrived, because it was malformed. Its link must not be read
// again, and the next link will bring another copy.
func (s *Stream) Reject() { s.received-- }

// Expects reports that the link's next frame is new. With Accept it is the fast path of Arrive.
func (s *Stream) Expects(r *Reader) bool { return r.resumed && r.next == s.received }

// Accept counts a frame that the stream Expects.
func (s *Stream) Accept(r *Reader) {
	r.next++
	s.received++
}

// Owe counts n bytes to acknowledge. It reports whether they are the first, which a sweep must not forget, and
// whether there are now too many to wait for one.
func (r *Reader) Owe(n int) (first, many bool) {
	first = r.unacked == 0
	r.unacked += n
	return first, r.unacked >= AckAfterBytes
}

// OweEcho makes an acknowledgement due because the peer has asked for one.
func (r *Reader) OweEcho() { r.ackDue, r.echo = true, true }

// OwesEcho reports that the next acknowledgement is the answer to such a request.
func (r *Reader) OwesEcho() bool { return r.echo }

// OwesAck reports that there is something to acknowledge, now or at the next sweep.
func (r *Reader) OwesAck() bool { return r.unacked > 0 || r.echo }

// RequestAck makes an acknowledgement due, and reports false if none is owed.
func (r *Reader) RequestAck() bool {
	r.ackDue = r.OwesAck()
	return r.ackDue
}

// OfferRide says that frames are about to leave on the link, so that an acknowledgement costs no system call.
func (r *Reader) OfferRide() { r.ackDue = r.ackDue || r.unacked >= rideAfterBytes }

// AckDue reports that an acknowledgement should be sent as soon as the link has room.
func (r *Reader) AckDue() bool { return r.ackDue }

// AckSent notes that the link has taken the acknowledgement.
func (r *Reader) AckSent() { r.ackDue, r.echo, r.unacked = false, false, 0 }
