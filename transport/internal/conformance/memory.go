package conformance

import (
	"bytes"
	"errors"
	"sync"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/transport"
)

// These are the checks of direct access. End a owns the memory, and b gets from it and puts to it.

// memoryKind says where the owner's memory comes from.
type memoryKind bool

const heap, allocated memoryKind = false, true

// margin is how much lies on either side of the memory that a check is given.
const margin = 4099

func memoryChecks(prefix string, kind memoryKind) []check {
	return []check{
		{prefix + "AccessEndsWithTheSeal", Copies, kind.accessEndsWithTheSeal},
		{prefix + "LoansAreReadAndWritten", Lends, kind.loansAreReadAndWritten},
		{prefix + "LoansDenyAPutPastTheEnd", Lends, kind.denies(denial{put: true, pastTheEnd: true})},
		{prefix + "LoansDenyAPutIfReadOnly", Lends, kind.denies(denial{put: true, readOnly: true})},
		{prefix + "LoansDenyAPutOnceEnded", Lends, kind.denies(denial{put: true, ended: true})},
		{prefix + "LoansDenyAGetOnceEnded", Lends, kind.denies(denial{ended: true})},
		{prefix + "LoansDenyAGetOnceSealed", Lends, kind.denies(denial{sealed: true})},
		{prefix + "LoansDenyAPutOnceSealed", Lends, kind.denies(denial{put: true, sealed: true})},
	}
}

func (kind memoryKind) alloc(p *pair, size int) []byte {
	if kind == allocated {
		return p.Alloc(p, size+2*margin)[margin:][:size]
	}
	return make([]byte, size+2*margin)[margin:][:size]
}

func (p *pair) owner() transport.Direct   { return p.a.Link.(transport.Direct) }
func (p *pair) visitor() transport.Direct { return p.b.Link.(transport.Direct) }

func (kind memoryKind) accessEndsWithTheSeal(p *pair) {
	const size, offset = 1 << 20, 4099
	owner, visitor := p.owner(), p.visitor()
	memory, want, got := kind.alloc(p, size), noise(6, size-offset), make([]byte, size-offset)
	region, ok := owner.Expose(memory, false)
	if !ok || !visitor.Reaches(region) || wire.IsMapped(&region) != (kind == allocated) {
		p.Fatalf("region %+v, exposed %v", region, ok)
	}
	if _, ok := owner.Expose(memory, true); ok {
		p.Errorf("a peer in our own process, which we could not kill, may write")
	}
	if foreign := foreignRegion(); visitor.Reaches(foreign) {
		p.Errorf("another transport's region is within reach")
	}
	put, get := must(visitor.Put(want, region, offset))(p), must(visitor.Get(got, region, offset))(p)
	if put != len(want) || get != len(want) || !bytes.Equal(memory[offset:], want) || !bytes.Equal(got, want) {
		p.Fatalf("put %d and got %d bytes, which differ", put, get)
	}

	if !owner.Seal(0) {
		p.Fatalf("no put is under way, yet the seal is not complete")
	}
	put, putErr := visitor.Put(make([]byte, 8), region, offset)
	get, getErr := visitor.Get(got, region, offset)
	if put+get > 0 || !errors.Is(putErr, transport.ErrSealed) || !errors.Is(getErr, transport.ErrSealed) || !bytes.Equal(memory[offset:], want) {
		p.Fatalf("after the seal: put %d, %v; get %d, %v", put, putErr, get, getErr)
	}
}

const foreignLabel = "example.other"

// foreignRegion is what another transport might have lent.
func foreignRegion() transport.Region {
	region, _ := transport.Region{}.WithKey(foreignLabel, noise(9, 64))
	return region
}

// takesPuts is false for a link that lends only for reading.
func (p *pair) takesPuts(memory []byte) bool {
	_, ok := p.owner().Expose(memory, true)
	return ok
}

// lend has a lend memory to b, until the test ends or the function is called.
func (p *pair) lend(memory []byte, writable bool) (transport.Region, func()) {
	exposed, ok := p.owner().Expose(memory, writable)
	foreignKey := foreignRegion().Key(foreignLabel)
	exposed, _ = exposed.WithKey(foreignLabel, foreignKey)
	if !ok || p.visitor().Reaches(exposed) || p.visitor().Reaches(foreignRegion()) {
		p.Fatalf("Expose gave %v, or a region is within reach before it is lent", ok)
	}
	lent, loan := p.a.Traits().Lender.Lend(memory, writable, exposed)
	if loan == nil {
		p.Fatalf("the memory was not lent")
	}
	end := sync.OnceFunc(loan.End)
	p.Cleanup(end)
	var received transport.Region
	succeed(p, wire.DecodeRegion(&received, wire.AppendRegion(nil, &lent)))
	if !p.visitor().Reaches(received) || !bytes.Equal(received.Key(foreignLabel), foreignKey) {
		p.Fatalf("a lent region is out of reach, or has lost another transport's key")
	}
	return received, end
}

// move runs one of b's gets or puts to its end. After ErrPending it calls again only when b has been told to.
func (p *pair) move(call func([]byte, transport.Region, int) (int, error), data []byte, region transport.Region, offset int) (moved int, err error) {
	for moved < len(data) {
		p.b.ready = false
		n, err := call(data[moved:], region, offset+moved)
		switch moved += n; {
		case errors.Is(err, transport.ErrPending):
			p.until("Ready after ErrPending", func() bool { return p.b.ready || p.b.broken != nil })
		case err != nil:
			return moved, err
		case n == 0:
			p.Fatalf("a get or a put gave neither bytes nor an error")
		}
	}
	return moved, nil
}

func (kind memoryKind) loansAreReadAndWritten(p *pair) {
	const size, offset = 1 << 20, 4099
	memory := kind.alloc(p, size)
	if p.Alloc != nil && p.a.Traits().Lender.Registered(memory) != (kind == allocated) {
		p.Errorf("Registered is wrong")
	}
	writable := p.takesPuts(memory)
	region, _ := p.lend(memory, writable)
	for i, n := range []int{1, transport.MaxStaged, transport.MaxStaged + 1, size - offset} {
		want, got := noise(byte(i), n), make([]byte, n)
		var put int
		if writable {
			put = must(p.move(p.visitor().Put, want, region, offset))(p)
		} else {
			put = copy(memory[offset:], want)
		}
		get := must(p.move(p.visitor().Get, got, region, offset))(p)
		if put != n || get != n || !bytes.Equal(memory[offset:][:n], want) || !bytes.Equal(got, want) {
			p.Fatalf("of %d bytes, put %d and got %d, which differ", n, put, get)
		}
	}
}

// denial is an access that a loan does not allow.
type denial struct{ put, pastTheEnd, readOnly, ended, sealed bool }

func (kind memoryKind) denies(d denial) func(*pair) {
	return func(p *pair) {
		const size = 8 << 10
		memory, offset := kind.alloc(p, size), 0
		switch {
		case d.pastTheEnd && kind == allocated:
			offset = margin + 1 // Soft-RoCE checks a window's rights, but only the bounds of the registration that it is in
		case d.pastTheEnd:
			offset = 1
		}
		region, end := p.lend(memory, !d.readOnly && p.takesPuts(memory))
		if d.ended {
			end()
		}
		if d.sealed && !p.owner().Seal(0) {
			p.Fatalf("no put is under way, yet the seal is not complete")
		}
		call := p.visitor().Get
		if d.put {
			call = p.visitor().Put
		}
		n, err := p.move(call, noise(7, size), region, offset)
		if n > 0 || err == nil || !bytes.Equal(memory[:size+1], make([]byte, size+1)) {
			p.Fatalf("an access that the loan does not allow moved %d bytes, with error %v", n, err)
		}
		if p.BreaksOnDenial {
			p.until("the break", func() bool { return p.b.broken != nil }, p.b.spin)
		}
	}
}

func anAbandonedGetWritesNoMore(p *pair) {
	const size = 1 << 20
	region, _ := p.lend(noise(8, size), false)
	buffer := make([]byte, size)
	if _, err := p.visitor().Get(buffer, region, 0); !errors.Is(err, transport.ErrPending) {
		succeed(p, err)
	}
	p.b.Traits().Lender.Abandon()
	clear(buffer)
	// This one ends after the first would have. It fails if the link had to be given up.
	_, _ = p.move(p.visitor().Get, make([]byte, 1), region, 0)
	if !bytes.Equal(buffer, make([]byte, size)) {
		p.Fatalf("a get wrote to its buffer after Abandon")
	}
}
