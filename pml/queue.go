package pml

import (
	"errors"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/pml/internal/railset"
	"github.com/muster-ft/muster/transport"
)

// openQueue readies a new rail's device, if it has one.
func (r *rail) openQueue() {
	if r.Lender == nil || r.direct == nil {
		r.Lender = nil
		return
	}
	r.queue = nic.QueueOf(r.link)
	if r.queue == nil {
		r.queue = &singleQueue{r: r}
	}
	r.Lane = railset.NewLane(r.queue.Shape(), max(r.Cost.Direct.Bandwidth, r.Cost.Copy.Bandwidth))
}

// costs returns what the link says of itself, corrected by what its gets and puts have taken.
func (r *rail) costs() cost.Rail {
	if r.queue == nil {
		return r.Cost
	}
	return r.Lane.Correct(r.Cost, r.p.e.now())
}

// singleQueue makes a nic.Queue of a plain transport.Lender, which does one get or put at a time.
type singleQueue struct {
	r     *rail
	work  nic.Work
	moved int
	err   error
}

var errAbandoned = errors.New("the get or put was abandoned")

func (q *singleQueue) Shape() nic.Shape {
	return nic.Shape{Depth: 1, MinPiece: stepBytes, MaxPiece: stepBytes}
}

// Register reports no shortage, because Lend does not say why it declines, and may always do so for some memory.
func (q *singleQueue) Register(buffer []byte, writable bool, region wire.Region) (wire.Region, nic.Loan, error) {
	region, loan := q.r.Lender.Lend(buffer, writable, region)
	return region, loan, nil
}

func (q *singleQueue) Post(w nic.Work) error {
	q.work = w
	q.call()
	if !q.pending() {
		q.r.Ready()
	}
	return nil
}

func (q *singleQueue) call() {
	if w := &q.work; w.Put {
		q.moved, q.err = q.r.direct.Put(w.Local, w.Region, w.Offset)
	} else {
		q.moved, q.err = q.r.direct.Get(w.Local, w.Region, w.Offset)
	}
	if !q.pending() {
		q.work = nic.Work{}
	}
}

func (q *singleQueue) pending() bool { return errors.Is(q.err, transport.ErrPending) }

func (q *singleQueue) Collect() (int, error) {
	if q.pending() {
		q.call()
	}
	return q.moved, q.err
}

func (q *singleQueue) Settle(int) {
	if q.pending() {
		q.r.Lender.Abandon()
		q.work, q.moved, q.err = nic.Work{}, 0, errAbandoned
	}
}
