package network

import (
	"cmp"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/transport"
)

// These make a verbsLink a plain transport.Lender, as a custom transport's is. A run with no Depth uses them.

func (l *verbsLink) Lend(buffer []byte, writable bool, region wire.Region) (wire.Region, transport.Loan) {
	region, loan, _ := l.Register(buffer, writable, region) // Lend cannot say why there is no loan
	return region, loan
}

func (l *verbsLink) Get(dst []byte, from wire.Region, offset int) (int, error) {
	return l.postOrCollect(nic.Work{Local: dst, Region: from, Offset: offset})
}

func (l *verbsLink) Put(src []byte, to wire.Region, offset int) (int, error) {
	return l.postOrCollect(nic.Work{Put: true, Local: src, Region: to, Offset: offset})
}

func (l *verbsLink) postOrCollect(w nic.Work) (int, error) {
	if len(l.posted) == 0 {
		return 0, cmp.Or(l.Post(w), transport.ErrPending)
	}
	return l.Collect()
}

func (l *verbsLink) Abandon() {
	l.Settle(len(l.posted))
	l.posted, l.done = nil, 0
}
