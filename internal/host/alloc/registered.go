package alloc

import (
	"slices"
	"sync"
)

// Registered is the set of allocations that stay registered from their first use on a device until they
// are removed. That alone gives no peer any access. The zero value is empty, and it is safe for
// concurrent use.
type Registered struct {
	mu     sync.Mutex
	blocks []registeredBlock // by address
}

// Device is an adapter that must know memory before it can reach it.
type Device interface {
	// Keep registers a whole allocation. It returns nil if it cannot.
	Keep(allocation []byte) Registration
}

// Registration is what a Device keeps of an allocation.
type Registration interface{ End() }

type registeredBlock struct {
	bytes         []byte
	registrations map[Device]Registration
}

func (b registeredBlock) Bytes() []byte { return b.bytes }

// Add notes an allocation.
func (r *Registered) Add(allocation []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.blocks = slices.Insert(r.blocks, last(r.blocks, allocation)+1, registeredBlock{allocation, map[Device]Registration{}})
}

// Remove ends the registrations of an allocation that no operation uses.
func (r *Registered) Remove(allocation []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := holding(r.blocks, allocation); i >= 0 {
		for _, registration := range r.blocks[i].registrations {
			registration.End()
		}
		r.blocks = slices.Delete(r.blocks, i, i+1)
	}
}

// Holds reports whether one allocation holds all of buffer.
func (r *Registered) Holds(buffer []byte) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return holding(r.blocks, buffer) >= 0
}

// On returns the lasting registration that covers buffer, or nil if there can be none.
func (r *Registered) On(d Device, buffer []byte) Registration {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := holding(r.blocks, buffer)
	if i < 0 {
		return nil
	}
	b := r.blocks[i]
	if b.registrations[d] == nil {
		if registration := d.Keep(b.bytes); registration != nil {
			b.registrations[d] = registration
		}
	}
	return b.registrations[d]
}

// Leave ends the registrations on a device that is closing.
func (r *Registered) Leave(d Device) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, b := range r.blocks {
		if registration := b.registrations[d]; registration != nil {
			registration.End()
			delete(b.registrations, d)
		}
	}
}
