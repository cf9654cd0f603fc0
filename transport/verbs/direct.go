//go:build verbs

package verbs

import (
	"cmp"

	"github.com/muster-ft/muster/internal/host/nic"
	"github.com/muster-ft/muster/transport"
)

// These are the released ways to get and put, one at a time. The engine uses the nic.Queue beneath them, unless
// a custom link wraps this one.

func (l *link) Get(dst []byte, from transport.Region, offset int) (int, error) {
	if len(l.accesses) > 0 && l.accesses[0].staging.Bytes != nil {
		l.accesses[0].unstageTo = dst // it is the last call's buffer that counts
	}
	return l.postOrCollect(nic.Work{Local: dst, Region: from, Offset: offset})
}

func (l *link) Put(src []byte, to transport.Region, offset int) (int, error) {
	return l.postOrCollect(nic.Work{Put: true, Local: src, Region: to, Offset: offset})
}

func (l *link) postOrCollect(w nic.Work) (int, error) {
	if len(l.accesses) == 0 {
		err := l.begin(w, true)
		return 0, cmp.Or(err, l.err, transport.ErrPending)
	}
	n, err := l.Collect()
	return min(n, len(w.Local)), err
}

func (l *link) Abandon() {
	if len(l.accesses) > 0 {
		l.accesses[0].unstageTo = nil
		l.Settle(1)
		l.dropAccesses(len(l.accesses))
	}
}

func (l *link) Lend(buffer []byte, writable bool, region transport.Region) (transport.Region, transport.Loan) {
	region, loan, _ := l.Register(buffer, writable, region) // Lend cannot say why there is no loan
	return region, loan
}
