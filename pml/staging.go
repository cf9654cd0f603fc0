package pml

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/fifo"
	"github.com/muster-ft/muster/internal/host/accel"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml/internal/railset"
	"github.com/muster-ft/muster/pml/internal/span"
)

// A buffer in device memory is staged: its data passes through pieces of host memory, which the device fills or
// empties while the engine goes on. This file has what both ends need; see download.go, upload.go and pull.go.
//
// A copy that the device has been given cannot be canceled. So a request that ends meanwhile is draining, and
// finishes only after its last copy.

// staging is the extra state of a request whose buffer is on a device.
type staging struct {
	extent accel.Extent
	began  bool // the extent, so it must End it
	copies int  // that the device has been given
	pieces []*piece
	// attempt changes when a transfer stops, so that what it has started can tell.
	attempt int

	// A send has these.
	wanted     fifo.Queue[railset.Range] // ranges to send that no piece holds yet
	keeping    keeping
	owesHandle bool

	// A receive has these.
	receives     bool
	asked        int // the bytes for which a CTS has been sent
	awaitsHandle bool
}

// piece holds a range of a message.
type piece struct {
	accel.Piece
	span.Span
	attempt int
	copying bool // the device has it, and otherwise the links do

	again   bool // it is being sent for the second time
	left    int  // bytes that the links have yet to take or bring
	arrived span.Set
}

// stage begins a request's use of a buffer that is OnDevice. It releases the lock to call the driver, unless the
// buffer is held, or is a part of a collective's.
func (e *Engine) stage(b datatype.Buffer) (*staging, error) {
	extent := accel.Of(b)
	if extent.Begun() {
		return &staging{extent: extent}, nil
	}
	e.Unlock()
	extent, err := extent.Begin()
	e.Lock()
	if err != nil {
		return nil, control{e}.LeaveIfLost(err)
	}
	return &staging{extent: extent, began: true}, nil
}

// Hold begins the use of a buffer ahead of its operation, for a caller that must hear of a refusal before it does
// what cannot be undone. It releases the lock if the buffer is OnDevice. release follows the operation, or an error.
func (e control) Hold(b datatype.Buffer) (held datatype.Buffer, release func(), err error) {
	if b.OnDevice() {
		var s *staging
		if s, err = e.stage(b); err == nil && s.began {
			return datatype.Resident(b, s.extent), s.extent.End, nil
		}
	}
	return b, func() {}, err
}

// LeaveIfLost takes this member out of the job if err says that its device has failed, since nothing can be said of
// that device's buffers any more. It returns the error to report.
func (e control) LeaveIfLost(err error) error {
	if !errors.Is(err, fault.ErrDevice) {
		return err
	}
	e.End(fault.DeviceLost{Err: err})
	return e.err
}

// Download returns a copy on the host of the buffer of a send, which is OnDevice. It releases the lock meanwhile.
func (e control) Download(ctx context.Context, id uint64, b datatype.Buffer, op *p2p.Op) (datatype.Buffer, error) {
	c := e.contexts[id]
	if c == nil {
		return b, cmp.Or(e.err, errFreed)
	}
	s, err := e.stage(b)
	if err != nil {
		return b, err
	}
	defer s.extent.End()
	if err := c.awaitStream(ctx, s.extent, b, op); err != nil {
		return b, err
	}
	return e.download(ctx, b, s.extent)
}

// awaitStream waits as a request, so that whatever would end the send ends the wait.
func (c *Context) awaitStream(ctx context.Context, extent accel.Extent, b datatype.Buffer, op *p2p.Op) error {
	_, err := c.destination(b, op)
	e, r := c.e, c.newRequest(op)
	h := r.handle()
	r.setState(connecting)
	if err != nil || extent.Ready(func() {
		e.Lock()
		defer e.Unlock()
		if !h.spent() && r.state == connecting {
			r.finish(nil)
		}
	}) {
		r.finish(err)
	}
	_, err = h.Finish(ctx)
	return err
}

func (e control) download(ctx context.Context, b datatype.Buffer, extent accel.Extent) (datatype.Buffer, error) {
	e.Unlock()
	data := make([]byte, b.Size())
	err := extent.Read(ctx, data)
	e.Lock()
	return b.Mirror(data), e.LeaveIfLost(err)
}

// deviceReady reports that the work which was on the caller's stream has ended. If not, resumeStaging follows.
func (r *request) deviceReady() bool {
	e, s := r.e, r.staging
	return s.extent.Ready(func() {
		e.Lock()
		defer e.Unlock()
		if r.staging == s {
			r.resumeStaging()
		}
	})
}

// cancelBehindStream ends a canceled request that has matched and waits for the caller's stream. A match makes a
// cancel too late only because the data then moves at once, and here none has moved.
func (r *request) cancelBehindStream() {
	switch {
	case r.staging == nil || r.deviceReady():
	case r.state == receiving:
		r.message.unwind()
	case r.state == sending && r.out.Err() == nil && r.out.Retractable():
		r.out.retract()
	}
}

func (r *request) resumeStaging() {
	switch r.state {
	case sending:
		r.out.resumeStaging()
	case receiving:
		if t := r.message.transfer; t != nil && !t.spills() {
			t.askForPieces()
		}
		r.message.advance()
	default:
	}
}

// deviceCopy has the device copy, and then calls then with the lock held, whatever has become of the request.
func (r *request) deviceCopy(to, from accel.Extent, then func()) {
	e, s := r.e, r.staging
	s.copies++
	s.extent.Device().Copy(to, from, func(err error) {
		e.Lock()
		defer e.Unlock()
		_ = control{e}.LeaveIfLost(err) // the request ends with the engine
		s.copies--
		then()
		if r.staging == s && r.state == draining {
			r.finish(r.err)
		}
	})
}

// drained reports whether a request that is ending may finish now. If not, its last copy finishes it.
func (r *request) drained(err error) bool {
	s := r.staging
	s.stop()
	if s.copies > 0 {
		r.state, r.err = draining, err
		return false
	}
	r.staging = nil
	if s.began {
		s.extent.End()
	}
	return true
}

// take returns a piece for the start of a range of a message, or nil until another has been released.
func (s *staging) take(want span.Span, size int) *piece {
	memory, ok := s.extent.Device().Piece(min(want.Len(), cost.StagingPiece(size)), len(s.pieces))
	if !ok {
		return nil
	}
	n := len(memory.Bytes)
	p := &piece{Piece: memory, Span: span.Span{Start: want.Start, End: want.Start + n}, attempt: s.attempt, left: n}
	s.pieces = append(s.pieces, p)
	return p
}

func (s *staging) release(p *piece) {
	s.pieces = slices.DeleteFunc(s.pieces, func(held *piece) bool { return held == p })
	s.extent.Device().Return(p.Piece)
}

// find returns the piece that the links may use for the byte at offset, or nil.
func (s *staging) find(offset int) *piece {
	for _, p := range s.pieces {
		if !p.copying && p.Start <= offset && offset < p.End {
			return p
		}
	}
	return nil
}

func (s *staging) part(p *piece) accel.Extent { return s.extent.Part(p.Start, p.End) }

// stop abandons an attempt. A piece that the device has is released when its copy ends.
func (s *staging) stop() {
	s.attempt++
	s.wanted, s.asked, s.owesHandle, s.awaitsHandle = fifo.Queue[railset.Range]{}, 0, false, false
	for _, p := range slices.Clone(s.pieces) {
		if !p.copying {
			s.release(p)
		}
	}
}
