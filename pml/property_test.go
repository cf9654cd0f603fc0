package pml_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster-ft/muster/chaos/btl"
	"github.com/muster-ft/muster/internal/base/datatype"
	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/msg/cost"
	"github.com/muster-ft/muster/internal/msg/p2p"
	"github.com/muster-ft/muster/pml"
	"github.com/muster-ft/muster/transport"
)

const ranks = 3

// A step is one line of a random program. Each kind reads the fields that it needs.
type step struct {
	Kind          string
	From, To, Tag int
	Size, Salt    int
	Layout        layout
}

var steps = rapid.Custom(func(t *rapid.T) step {
	s := step{
		Kind: rapid.SampledFrom([]string{
			"send", "receive", "send", "receive", "send", "receive", "ssend", "bsend", "cancel", "wait", "fault",
		}).Draw(t, "kind"),
		From: rapid.IntRange(0, ranks-1).Draw(t, "from"), To: rapid.IntRange(0, ranks-1).Draw(t, "to"),
		Tag:  rapid.IntRange(0, 2).Draw(t, "tag"),
		Salt: rapid.IntRange(0, 1<<16).Draw(t, "salt"), Layout: layout(rapid.IntRange(0, int(layouts)-1).Draw(t, "layout")),
		Size: rapid.SampledFrom([]int{1_300_000, 0, 1, 32, 33, 1000, 32_700, 32_800, 100_000, 300_000}).Draw(t, "size"),
	}
	if s.Kind == "receive" && rapid.Bool().Draw(t, "any source") {
		s.From = p2p.AnySource
	}
	if s.Kind == "receive" && rapid.Bool().Draw(t, "any tag") {
		s.Tag = p2p.AnyTag
	}
	return s
})

var setups = rapid.Custom(func(t *rapid.T) setup {
	return setup{
		Members:       ranks,
		Rails:         rapid.SampledFrom([][]string{twoRails, nil, twoRails[:1]}).Draw(t, "rails"),
		Protocols:     rapid.SampledFrom([]string{"", "copy", "get", "eager:64,copy:64K,get"}).Draw(t, "protocols"),
		FirstSequence: rapid.SampledFrom([]uint64{0, 1<<16 - 5, 1<<32 - 5}).Draw(t, "first sequence"),
		GeneralOnly:   rapid.Bool().Draw(t, "general only"),
	}
})

// TestRandomProgramsMatchTheModel runs several programs at once on the same engines, each in a
// goroutine and a context of its own. Rapid prints the flag that replays a failure.
func TestRandomProgramsMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		setup := setups.Draw(t, "setup")
		members := setup.start(t)
		programs := rapid.SliceOfN(rapid.SliceOfN(steps, 10, 60), 1, 3).Draw(t, "programs")
		errs := make([]error, len(programs))
		var running sync.WaitGroup
		for i, program := range programs {
			run := &run{members: members, contexts: open(members, uint64(i+1)), express: !setup.GeneralOnly}
			running.Go(func() { errs[i] = run.all(program) })
		}
		running.Wait()
		check(t, errors.Join(errs...))
		awaitQuiet(t, members)
		for _, m := range members {
			eventually(t, "empty queues", func() bool { return m.metric("queue_length")+m.metric("buffered_bytes") == 0 })
		}
	})
}

// run executes a program beside the model. Which receive gets which message does not depend on how
// arrivals interleave with postings, so it only has to fix the order among a rank's arrivals.
type run struct {
	members    []*member
	contexts   []*pml.Context
	models     [ranks]model
	lastSender [ranks]int
	unfinished []*operation

	// express has the run try the express calls first, as package ft does, and taken counts those that worked.
	express  bool
	taken    struct{ sends, receives, finishes int }
	outcomes []string
}

func (r *run) all(program []step) error {
	for _, s := range program {
		if err := errors.Join(r.do(s), checkAll(r.members, false)); err != nil {
			return err
		}
	}
	for to := range r.models {
		for m := &r.models[to]; len(m.unexpected) > 0; {
			r.receive(step{To: to, From: p2p.AnySource, Tag: p2p.AnyTag, Size: m.unexpected[0].Size})
		}
	}
	for len(r.unfinished) > 0 {
		end := r.finish
		if r.unfinished[0].partner == nil {
			end = r.cancel
		}
		if err := end(r.unfinished[0]); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) do(s step) error {
	switch s.Kind {
	case "send", "ssend", "bsend":
		return r.send(s)
	case "receive":
		r.receive(s)
	case "fault":
		r.injure(s)
	case "cancel", "wait":
		if len(r.unfinished) == 0 {
			return nil
		}
		if o := r.unfinished[s.Salt%len(r.unfinished)]; s.Kind == "cancel" {
			return r.cancel(o)
		} else if o.partner != nil {
			return r.finish(o)
		}
	}
	return nil
}

func (r *run) injure(s step) {
	faults := &r.members[s.From].faults
	switch s.Salt % 8 {
	case 0:
		faults.Reset("")
	case 1:
		faults.Throttle(twoRails[s.To%2], 50<<20)
	case 2:
		// Nothing cuts the other rail, so one is always left.
		faults.Cut(twoRails[1])
	case 3:
		faults.Repair()
	case 4:
		faults.Intercept(func(a btl.Access) (int, error) { return a.Length/2 + 1, nil })
	case 5:
		faults.Intercept(func(a btl.Access) (int, error) {
			if a.Offset > 0 {
				return 0, transport.ErrRefused
			}
			return 5000, nil
		})
	default:
		faults.Reset(twoRails[s.To%2])
	}
}

// fence returns when all that has been sent to a rank has arrived there.
func (r *run) fence(to int) error {
	from := r.lastSender[to]
	var send, receive pml.Request
	r.members[from].locked(func() { send = r.contexts[from].Isend(datatype.Buffer{}, &p2p.Op{Rank: to, Space: p2p.Active}) })
	r.members[to].locked(func() { receive = r.contexts[to].Irecv(datatype.Buffer{}, &p2p.Op{Rank: from, Space: p2p.Active}) })
	_, sendErr := wait(send)
	_, err := wait(receive)
	return errors.Join(sendErr, err)
}

func (r *run) send(s step) (err error) {
	if s.From != r.lastSender[s.To] {
		if err := r.fence(s.To); err != nil {
			return err
		}
		r.lastSender[s.To] = s.From
	}
	o := &operation{step: s}
	r.models[s.To].arrive(o)
	memory, buffer := s.Layout.lay(o.data())
	c, op := r.contexts[s.From], &p2p.Op{Name: s.Kind, Rank: s.To, Tag: s.Tag, Synchronous: s.Kind == "ssend"}
	r.members[s.From].locked(func() {
		if s.Kind == "bsend" {
			err = c.Bsend(buffer, op)
			clear(memory)
			return
		}
		o.memory = memory
		sent := r.express && s.Kind == "send" && c.SendExpress(buffer, s.To, s.Tag)
		if sent {
			o.request = c.Sent(buffer, s.Tag)
			r.taken.sends++
		} else {
			o.request = c.Isend(buffer, op)
		}
		r.unfinished = append(r.unfinished, o)
	})
	return err
}

func (r *run) receive(s step) {
	s.Kind = "receive"
	memory, buffer := s.Layout.lay(bytes.Repeat([]byte{untouched}, s.Size))
	o := &operation{step: s, memory: memory}
	r.models[s.To].post(o)
	r.members[s.To].locked(func() {
		c, posted := r.contexts[s.To], false
		if r.express {
			o.request, posted = c.IrecvExpress(s.Kind, buffer, s.From, s.Tag)
		}
		if posted {
			r.taken.receives++
		} else {
			o.request = c.Irecv(buffer, &p2p.Op{Name: s.Kind, Rank: s.From, Tag: s.Tag})
		}
	})
	r.unfinished = append(r.unfinished, o)
}

func (r *run) cancel(o *operation) error {
	if err := r.fence(o.To); err != nil {
		return err
	}
	o.request.Engine().Lock()
	o.request.Cancel()
	o.request.Engine().Unlock()
	return r.finish(o)
}

// result waits for an operation. Some sends are finished as WaitAll does it, which gives no status.
func (r *run) result(o *operation) (p2p.Status, error) {
	if o.Kind == "receive" || o.Salt%2 == 0 {
		return wait(o.request)
	}
	finished := false
	r.members[o.From].locked(func() { finished = r.express && o.request.FinishExpress() })
	if finished {
		r.taken.finishes++
		return p2p.Status{}, nil
	}
	_, err := wait(o.request)
	return p2p.Status{}, err
}

// finish waits for an operation that has matched or been canceled, and checks its outcome.
func (r *run) finish(o *operation) error {
	r.unfinished = slices.DeleteFunc(r.unfinished, func(other *operation) bool { return other == o })
	status, err := r.result(o)
	r.outcomes = append(r.outcomes, fmt.Sprintf("%+v: %+v, %v", o.step, status, err))
	if o.Kind == "receive" {
		r.models[o.To].withdraw(o)
		return o.verify(status, err)
	}
	// The buffer is the caller's again, whatever the outcome.
	clear(o.memory)
	switch {
	case o.partner == nil && errors.Is(err, fault.ErrCanceled):
		r.models[o.To].withdraw(o)
	case err != nil:
		return fmt.Errorf("%+v: %w", o.step, err)
	case o.partner == nil && (o.Kind == "ssend" || o.Size > cost.MaxEager):
		return fmt.Errorf("%+v completed with no receive", o.step)
	}
	return nil
}
