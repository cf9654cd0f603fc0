package comm

import (
	"context"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/p2p"
)

// Handler takes active messages.
type Handler func(src int, header, data []byte)

// MaxAllocated is the largest message for which its receiver finds the memory.
const MaxAllocated = 1<<31 - 1

func checkHandlerID(id int) error {
	if id < 0 || id > p2p.MaxTag {
		return fault.Invalid("handler id %d is not between 0 and %d", id, p2p.MaxTag)
	}
	return nil
}

// Handle has fn take the active messages with this id, those that are waiting too.
func (c *Comm) Handle(id int, fn Handler) error {
	switch err := checkHandlerID(id); {
	case err != nil:
		return err
	case fn == nil:
		return fault.Invalid("the handler is nil")
	case c.handlers[id] != nil:
		return fault.Invalid("id %d has a handler already", id)
	case c.Usable() != nil:
		return c.Usable()
	case c.handlers == nil:
		c.handlers = map[int]Handler{}
		go c.serveActive()
	}
	c.handlers[id] = fn
	c.table.engine.Fire(c.Changed())
	return nil
}

// SendActive sends a message to a handler.
func (c *Comm) SendActive(ctx context.Context, dst, id int, header []byte, data datatype.Buffer) error {
	if err := checkHandlerID(id); err != nil {
		return err
	}
	if size := len(header) + data.Size(); size > MaxAllocated {
		return fault.Invalid("an active message holds at most %d bytes, not %d", MaxAllocated, size)
	}
	op := &p2p.Op{Name: "SendActive", Rank: dst, Tag: id, Meta: uint32(len(header)), Space: p2p.Active, Attended: true}
	if data.OnDevice() {
		var err error
		if data, err = c.table.engine.Control().Download(ctx, c.ID(), data, op); err != nil {
			return err
		}
	}
	return c.Context.SendActive(ctx, datatype.Prefixed(header, data), op)
}

// serveActive runs the handlers until the communicator is revoked, freed or closed.
func (c *Comm) serveActive() {
	const keptBytes = 1 << 20
	e := c.table.engine
	handled := func(id int) bool { return c.handlers[id] != nil }
	var memory []byte
	for {
		e.Lock()
		m, meta, err := c.ClaimActive(handled)
		if err != nil {
			e.Unlock()
			return
		}
		status, header := m.Status(), int(meta)
		handler, size := c.handlers[status.Tag], status.Bytes
		if size > MaxAllocated || header > size {
			size, header = 0, 0 // no sender makes such a message, and receiving it will fail
		}
		if size > cap(memory) {
			// Clearing gigabytes takes too long for the lock.
			e.Unlock()
			memory = make([]byte, size)
			e.Lock()
		}
		_, err = m.Receive(datatype.Bytes(memory[:size]), &p2p.Op{Space: p2p.Active}).Finish(context.Background())
		e.Unlock()
		if err == nil {
			handler(status.Source, memory[:header:header], memory[header:size:size])
		}
		if cap(memory) > keptBytes {
			memory = nil
		}
	}
}
