package pml

import (
	"cmp"
	"errors"
	"slices"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/transport"
)

// loans are the memory registrations through which a peer reaches the buffer of one transfer.
type loans struct {
	granted []nic.Loan
	again   retry
}

// grant registers a buffer on several rails, so that the peer can stripe over them and move on from one that
// fails. It succeeds if any takes it.
func (l *loans) grant(p *peer, first *rail, memory []byte, writable bool, region *wire.Region) error {
	// Each rail registers the whole buffer, so beyond a few it has to have a full piece to move.
	const few = 3
	wanted, before := max(few, len(memory)/first.Lane.MaxPiece), len(l.granted)
	others := slices.DeleteFunc(slices.Clone(p.rails.All), func(r *rail) bool { return r == first || r.queue == nil || r.IsBroken() })
	slices.SortStableFunc(others, func(a, b *rail) int { return cmp.Compare(a.Lane.Distance, b.Lane.Distance) })
	var failure error
	for _, r := range slices.Insert(others, 0, first) {
		lent, loan, err := r.queue.Register(memory, writable, *region)
		if loan != nil {
			*region, l.granted = lent, append(l.granted, loan)
		}
		if failure == nil || errors.Is(err, nic.ErrShortage) {
			failure = err
		}
		if len(l.granted)-before == wanted {
			break
		}
	}
	if len(l.granted) > before {
		return nil
	}
	return cmp.Or(failure, transport.ErrRefused)
}

// retry follows a grant that has failed, and reports whether act will be called to try again.
func (l *loans) retry(side rdmaSide, p *peer, protocol cost.Protocol, err error, act func()) bool {
	if !errors.Is(err, nic.ErrShortage) || !l.again.again(p.e, act) {
		p.logFallback(protocol, err)
		return false
	}
	countRetry(side, protocol, err)
	return true
}

func (l *loans) held() bool { return len(l.granted) > 0 }

func (l *loans) end() {
	l.again.stop()
	for _, loan := range l.granted {
		loan.End()
	}
	l.granted = nil
}
