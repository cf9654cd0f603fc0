//go:build verbs

package verbs

import (
	"slices"
	"sync"

	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/transport/verbs/internal/flow"
	"github.com/muster-ft/muster/transport/verbs/internal/ibv"
)

const (
	// largeSize holds the largest record, and is a whole number of cache lines.
	largeSize = wire.MaxPayload + 64
	// largeSends is how many of the pool's send buffers a link may hold.
	largeSends = 4
	// A block is what one link can use at once: a set of receive buffers, send buffers and a staging buffer.
	setSize   = flow.Receives * largeSize
	blockSize = setSize + largeSends*largeSize + stagingSize
	maxBlocks = 16
	// A set is recalled once it has been idle for idleUses, and no more often than that. It takes about two of the
	// largest frames through small buffers, which cost several times what a recall does.
	idleUses = 64
)

// pool has a port's large buffers. They only add speed: a link that gets none makes do with its own small ones,
// so nobody ever waits for the pool, and a peer that sits on its share holds up no other.
type pool struct {
	blocks                   []*ibv.Region // guarded by the port's lock
	receives, sends, staging shelf

	mu      sync.Mutex
	holders []holder
	// uses counts the messages that needed a large buffer, whether or not they found one. It is the pool's clock.
	uses, lastRecall uint64
}

// holder is a link that has a set of receive buffers.
type holder struct {
	*seat
	buffers ibv.Local
	lastUse uint64
}

// shelf has free buffers of one size.
type shelf struct {
	mu   sync.Mutex
	free []ibv.Local
}

func (s *shelf) take() (buffer ibv.Local, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.free) == 0 {
		return buffer, false
	}
	last := len(s.free) - 1
	buffer, s.free = s.free[last], s.free[:last]
	return buffer, true
}

// give takes back a buffer that the device is done with.
func (s *shelf) give(buffer ibv.Local) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free = append(s.free, buffer)
}

// grow adds a block if there is not one for each link, and the memory can be had.
func (p *pool) grow(d *device, links int) {
	if len(p.blocks) >= min(links, d.blocks) {
		return
	}
	block := ibv.Local{Bytes: make([]byte, blockSize)}
	var err error
	if block.Region, err = d.register(block.Bytes, ibv.LocalWrite); err != nil {
		return
	}
	p.blocks = append(p.blocks, block.Region)
	p.receives.give(block.Part(0, setSize))
	for i := range largeSends {
		p.sends.give(block.Part(setSize+i*largeSize, largeSize))
	}
	p.staging.give(block.Part(blockSize-stagingSize, stagingSize))
}

func (p *pool) close(d *device) {
	for _, block := range p.blocks {
		d.check(block.Close())
	}
}

// lend gives a set of receive buffers to a link that has none, if one is free.
func (p *pool) lend(s *seat) ibv.Local {
	buffers, ok := p.receives.take()
	if ok {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.holders = append(p.holders, holder{s, buffers, p.uses})
	}
	return buffers
}

// use notes that a link has needed a large receive buffer, and returns its set. If it can have none, the set that
// has been idle the longest is recalled. A frozen peer never obeys, so the next recall goes to another.
func (p *pool) use(s *seat) ibv.Local {
	p.mu.Lock()
	p.uses++
	var idlest *holder
	for i := range p.holders {
		switch h := &p.holders[i]; {
		case h.seat == s:
			defer p.mu.Unlock()
			h.lastUse = p.uses
			return h.buffers
		case !h.recalled.Load() && (idlest == nil || h.lastUse < idlest.lastUse):
			idlest = h
		}
	}
	buffers, ok := p.receives.take()
	if ok {
		p.holders = append(p.holders, holder{s, buffers, p.uses})
	} else if idlest != nil && p.uses-max(idlest.lastUse, p.lastRecall) >= idleUses {
		p.lastRecall = p.uses
		idlest.recalled.Store(true)
		idlest.markDue()
	}
	p.mu.Unlock()
	return buffers
}

// takeBack ends a link's hold on its set, if it has one. None of the buffers may be posted or undelivered.
func (p *pool) takeBack(s *seat) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.IndexFunc(p.holders, func(h holder) bool { return h.seat == s }); i >= 0 {
		p.receives.give(p.holders[i].buffers)
		p.holders = slices.Delete(p.holders, i, i+1)
		s.recalled.Store(false)
	}
}

// unregistered has buffers for records that go through small ones, in parts.
var unregistered = sync.Pool{New: func() any { return new([largeSize]byte) }}

func takeUnregistered() []byte { return unregistered.Get().(*[largeSize]byte)[:0] }

func giveUnregistered(buffer []byte) { unregistered.Put((*[largeSize]byte)(buffer[:largeSize])) }
