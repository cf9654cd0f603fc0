// Package osc is one-sided communication: windows, with their epochs and locks.
//
// Every rank is both an origin, which sends requests, and a target, whose progress engine carries
// them out whatever the application is doing. The engine's lock guards everything here, and callers hold it.
package osc

import (
	"context"
	"hash/fnv"
	"slices"
	"sync/atomic"
	"time"

	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/base/fifo"
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/mpi/coll"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/internal/msg/wiring"
	"github.com/muster-ft/muster/pml"
)

// Host is the window's private communicator.
type Host interface {
	Engine() *pml.Engine
	Collective(*coll.Call) pml.Request
	Revoke()
	// Header begins a message to a rank, and SendControl must then deliver it to that rank's Window.Receive, in order.
	Header(rank int) []byte
	SendControl(rank int, message []byte)
	// Account returns the same for all windows that have the rank's member.
	Account(rank int) *Account
	// Admissions returns the same for all of this member's windows.
	Admissions() *Admissions
}

// Extent is what every rank knows of each one's memory.
type Extent struct {
	Bytes, Element int
	Type           uint64
}

// ExtentOf describes a window's memory, or says why it cannot be one.
func ExtentOf(memory datatype.Buffer) (Extent, error) {
	err := hostErr(memory)
	if _, flat := memory.Contiguous(); !flat && err == nil {
		err = fault.Invalid("a window's memory must be contiguous")
	}
	name := fnv.New64a()
	_, _ = name.Write([]byte(memory.Type().String())) // never fails
	return Extent{memory.Size(), memory.ElementSize(), name.Sum64()}, err
}

// Window is one rank's part of a window.
type Window struct {
	context     *pml.Context
	host        Host
	e           *pml.Engine
	memory      []byte
	element     *datatype.Type
	elementSize int
	reductions  []Reduction // of an untyped window
	extents     []Extent
	peers       map[int]*peer
	recent      *peer // the last one looked up, as calls to one target come in runs
	changed     pml.Signal
	scratch     []byte // of a message
	packing     []byte // of its operands
	needed      int    // the last rank that hasDeparted was asked about
	// freeing is set when Free is called, and freed once the other ranks have been waited for.
	freeing, freed bool

	// As an origin.
	nextID uint64
	// checked is the last type that was compared with an extent, and its number there.
	checked   *datatype.Type
	checkedID uint64
	epochs
	// backlogged counts the requests that wait for credit, and copied the bytes that they hold.
	backlogged, copied int
	// settled has, by rank, the targets that the express paths serve. It may be read without the lock.
	settled   []atomic.Pointer[peer]
	expressed uint
	refusedBy *peer // since Refused was last called
	watches   int   // of all the peers

	// As a target.
	locks lockTable
	// staged is the request that has a large copy here. They take turns, to bound that memory.
	staged *staged
	update datatype.Update
	found  []byte // by an atomic, or in the blocks of a layout
	// A dynamic window's memory is the whole address space, of which only what is attached may be touched.
	dynamic  bool
	attached []attachment // by address

	admissions     *Admissions
	admitted       []*peer // the origins that may be updating words
	untilAdmission int     // atomics on single words
	retrying       bool    // a wide atomic waits for an origin to end its update
}

// peer is another rank, or this one, in both its roles.
type peer struct {
	rank   int
	extent Extent
	length int // in elements

	// As a target of this rank's operations. Those up to the id flushed are known to be complete.
	issued, flushed uint64
	acking          uint64 // the id of the last request that was sent and acks
	flushesOften    bool   // its operations were last completed by Flush
	fetches         fifo.Queue[fetch]
	transfers       map[uint64]int // how many are under way, by the id of their request
	watches         fifo.Queue[watch]
	lost            uint64 // the operations up to this id have been reported as lost, by a call for all targets
	asking          map[uint64]*lockRequest
	holds           []uint64 // the ids of this rank's granted locks
	posts           int      // exposure epochs that it has opened, and this rank has not started
	describing      uint64   // the id of the request for its region, once that is made
	region          wire.Region
	writable        bool
	mapped          wiring.Mapped
	element         *datatype.Type // of the buffer that last settled it
	update          datatype.Update
	credit

	// As an origin.
	requests  fifo.Queue[message]
	busy      bool   // a large request is being carried out
	lent      bool   // the transfer of that request has the window's memory
	reach     []byte // of that request, in a dynamic window
	completes int    // access epochs that it has ended, and this rank has not waited for
	grant     uint64 // not zero while it may reach this rank's memory by itself
	mayUpdate bool   // that includes writing
	admitted  bool   // it is among the window's admitted
}

// New returns a window on a context that nothing else uses.
func New(c *pml.Context, host Host, memory datatype.Buffer, extents []Extent, untyped Untyped) *Window {
	w := &Window{context: c, host: host, e: host.Engine(), memory: memory.Extent(), element: memory.Type(), extents: extents, peers: map[int]*peer{}}
	w.settled, w.admissions = make([]atomic.Pointer[peer], len(extents)), host.Admissions()
	w.reductions, w.dynamic = untyped.Reductions, untyped.Dynamic
	w.elementSize = extents[c.Rank()].Element
	w.update.SetType(w.element)
	w.locks.answer = func(c lockEntry, deadOwner int) {
		w.sendMessage(c.rank, &message{kind: answer, id: c.id, code: uint64(deadOwner)})
	}
	return w
}

func (w *Window) peer(rank int) *peer {
	if w.recent != nil && w.recent.rank == rank {
		return w.recent
	}
	p := w.peers[rank]
	if p == nil {
		p = &peer{rank: rank, transfers: map[uint64]int{}, asking: map[uint64]*lockRequest{}}
		p.account, p.extent = w.host.Account(rank), w.extents[rank]
		p.length = p.extent.Bytes / p.extent.Element
		w.peers[rank] = p
	}
	w.recent = p
	return p
}

func (w *Window) sendMessage(rank int, m *message) {
	encoded := m.appendTo(append(w.scratch[:0], w.host.Header(rank)...))
	if w.host.SendControl(rank, encoded); cap(encoded) <= 3*maxInline {
		w.scratch = encoded
	}
}

var errFreed = fault.Invalid("the window has been freed")

// Usable says why the window cannot be used at all, or returns nil.
func (w *Window) Usable() error {
	if w.freed {
		return errFreed
	}
	return w.context.Usable()
}

// beginErr says why no operation or epoch may begin, or returns nil. Once Free has begun, the other
// ranks may stop serving at any moment.
func (w *Window) beginErr() error {
	if w.freeing {
		return errFreed
	}
	return w.context.Usable()
}

// syncErr says why no synchronisation can succeed, or returns nil.
func (w *Window) syncErr() error {
	if err := w.Usable(); err != nil {
		return err
	}
	return w.context.Gate(p2p.User)
}

func (w *Window) checkRank(role string, rank int) error {
	if rank < 0 || rank >= len(w.extents) {
		return fault.Invalid("%s rank %d is not between 0 and %d", role, rank, len(w.extents)-1)
	}
	return nil
}

func (w *Window) hasDeparted(rank int) bool {
	w.needed = rank
	return w.context.HasDeparted(rank)
}

// failureOf returns the error of an operation with a rank that has failed.
func (w *Window) failureOf(rank int) error { return fault.ProcFailed(w.failuresOf(rank)...) }

func (w *Window) failuresOf(rank int) []fault.Failure {
	return slices.DeleteFunc(slices.Clone(w.context.Failures()), func(f fault.Failure) bool { return f.Rank != rank })
}

// await waits until no rank is left that has yet to do something and is alive to do it, or until
// syncErr gives an error. A rank that has closed its job never will, and is convicted.
func (w *Window) await(ctx context.Context, signal *pml.Signal, syncErr func() error, ranks []int, owes func(*peer) bool) error {
	c := w.context
	for {
		departed := -1
		err := w.e.Await(ctx, func() bool {
			for len(ranks) > 0 && (c.Failed(ranks[0]) || !owes(w.peer(ranks[0]))) {
				ranks = ranks[1:]
			}
			if len(ranks) == 0 || syncErr() != nil {
				return true
			}
			if w.hasDeparted(ranks[0]) {
				departed = ranks[0]
			}
			return departed >= 0
		}, signal, c.Changed())
		switch {
		case err != nil || len(ranks) == 0:
			return err
		case departed < 0:
			return syncErr()
		}
		c.GiveUp(departed)
	}
}

// Receive takes a message from a rank, and does not keep body. After an error the window is revoked.
func (w *Window) Receive(rank int, body []byte) error {
	var m message
	err := m.decode(body, len(w.memory), w.elementSize)
	switch p := w.peer(rank); {
	case err != nil:
		w.host.Revoke()
	case w.context.Gate(p2p.User) != nil:
	case m.kind == answer:
		w.answered(p, &m)
	case m.kind == refusal:
		w.noteRefusal(p, m.id)
	default:
		if p.requests.Len() > 0 || w.delays(p, &m) {
			m.data = slices.Clone(m.data)
			if m.shape != nil {
				m.shape.list = slices.Clone(m.shape.list)
			}
		}
		p.requests.Push(m)
		w.serve(p)
		w.ConvictDepartedHolders()
	}
	return err
}

// Take is Receive in the middle of a poll, for the small operations and their acks, if they need no more than a
// copy and an answer. If it reports false it has done nothing.
func (w *Window) Take(rank int, body []byte) bool {
	var m message
	if m.decode(body, len(w.memory), w.elementSize) != nil || w.freed || w.context.Gate(p2p.User) != nil {
		return false
	}
	switch p := w.peer(rank); {
	case m.kind == answer && p.expectsPlainly(&m):
		w.answered(p, &m)
	case m.kind != answer && p.requests.Len() == 0 && !p.busy && w.isPlain(&m):
		w.execute(p, &m)
	default:
		return false
	}
	return true
}

// ConvictDepartedHolders deals with a rank that has closed its job with a lock that others wait for.
func (w *Window) ConvictDepartedHolders() {
	if w.locks.waiting.Len() == 0 || w.syncErr() != nil {
		return
	}
	for rank := range w.locks.holders {
		if p := w.peer(rank); !p.busy && p.requests.Len() == 0 && w.hasDeparted(p.rank) {
			w.context.GiveUp(p.rank)
		}
	}
}

// Failed follows a verdict on a rank.
func (w *Window) Failed(rank int) {
	if p := w.peers[rank]; p != nil {
		p.requests = fifo.Queue[message]{}
		w.dropCredit(p)
		w.unsettle(rank)
		w.review(p)
		// Its lock stands until its last write is over.
		w.e.Control().WhenSealed(w.context.Member(rank), func() {
			w.dismiss(p)
			w.serve(p)
		})
	}
}

// Revoked follows a revoke, after which no request is sent or carried out.
func (w *Window) Revoked() {
	w.unsettleAll()
	for _, p := range w.peers {
		p.requests = fifo.Queue[message]{}
		w.dropCredit(p)
		w.review(p)
	}
}

// Ended follows the engine's end.
func (w *Window) Ended() { w.Revoked() }

// Freed reports whether Free has been called.
func (w *Window) Freed() bool { return w.freeing }

// Free ends the window. Whatever it returns, nothing touches the memory afterwards.
func (w *Window) Free(ctx context.Context) error {
	if w.freeing {
		return errFreed
	}
	w.freeing = true
	w.unsettleAll()
	err := w.collective(ctx, coll.FreeWindow, "Window.Free")
	w.freed = true
	if err != nil {
		// Other ranks may still be using the window.
		w.host.Revoke()
		w.recall()
	}
	for _, p := range w.peers {
		w.dropCredit(p)
		w.dismiss(p)
	}
	w.drain(w.ranks(func(*peer) bool { return true }), func(p *peer) bool { return p.lent || len(p.transfers) > 0 })
	w.memory, w.attached, w.peers, w.recent = nil, nil, map[int]*peer{}, nil
	return err
}

// recall ends the other ranks' direct access, and waits only for one that is in the middle of a write.
func (w *Window) recall() {
	quiet := func(rank int) bool {
		grant := w.peer(rank).grant
		return grant == 0 || w.e.Control().Recall(w.context.Member(rank), grant)
	}
	for ranks := w.ranks(func(p *peer) bool { return p.grant != 0 }); ; {
		if ranks = slices.DeleteFunc(ranks, quiet); len(ranks) == 0 {
			return
		}
		// Nothing announces the end of a write.
		w.e.Unlock()
		time.Sleep(time.Millisecond)
		w.e.Lock()
	}
}

// drain waits for what a revoke or a verdict is sure to end soon.
func (w *Window) drain(ranks []int, busy func(*peer) bool) {
	_ = w.e.Await(context.Background(), func() bool { // fails only when its context ends
		for len(ranks) > 0 && !busy(w.peer(ranks[0])) {
			ranks = ranks[1:]
		}
		return len(ranks) == 0
	}, &w.changed)
}

// Uses reports whether the window, or an operation on it, has a buffer in memory.
func (w *Window) Uses(memory []byte) bool {
	if w.e.Err() != nil {
		return false
	}
	in := func(b datatype.Buffer) bool { return b.Touches(memory) }
	for _, p := range w.peers {
		for f := range p.fetches.All() {
			if in(f.result) {
				return true
			}
		}
		for r := p.backlog.first; r != nil; r = r.next {
			if in(r.buffer) || slices.ContainsFunc(r.operands, in) {
				return true
			}
		}
	}
	if w.dynamic {
		return slices.ContainsFunc(w.attached, func(a attachment) bool { return datatype.Overlap(w.bytesOf(a), memory) })
	}
	return datatype.Overlap(w.memory, memory)
}

// ranks lists the ranks that pass a test, in rising order, among those that this one has dealt with.
func (w *Window) ranks(test func(*peer) bool) []int {
	var ranks []int
	for rank, p := range w.peers {
		if test(p) {
			ranks = append(ranks, rank)
		}
	}
	slices.Sort(ranks)
	return ranks
}
