package resilient

import (
	"context"
	"errors"
	"slices"

	"github.com/muster-ft/muster/internal/base/datatype"
)

// Save copies the pieces, and makes all the ranks' pieces the checkpoint in place of the last one. A rank
// passes any number of them. Names may repeat, and ranges that overlap must hold the same bits. It is
// all or nothing, and a Save that failed may still have taken effect. With a [Config.Dir], the checkpoint
// then goes to storage in the background.
//
// If ranks retire or are admitted, Save takes effect and then ends the epoch with [ft.ErrRevoked].
//
// Save, Load, Len and Flush are collective. A bad argument at one rank is [ft.ErrInvalid] at all.
func (e *Epoch) Save(ctx context.Context, step int, pieces ...Piece) error {
	return e.call(ctx, "Save", func() error {
		var held holds
		defer held.release()
		own := &report{call: saving, step: step}
		operands := e.describe(own, pieces, &held)
		retiring := e.retiring()
		p := poll{news: e.plan == nil || !e.plan.own.equal(&own.request), retiring: retiring, growing: e.mayGrow()}
		s, err := e.begin(ctx, own, &p)
		if err == nil && s != nil {
			err = e.replan(ctx, s)
		}
		if err == nil {
			err = e.save(ctx, step, operands)
		}
		if err == nil && (p.retiring || p.growing) {
			err = e.regroup(ctx, retiring)
		}
		return err
	})
}

// replan needs the last checkpoint only for its constants. If they are lost, the pieces make a new beginning.
func (e *Epoch) replan(ctx context.Context, s survey) (err error) {
	e.plan = nil
	if !e.placed && s.hasConstants(e.store.current().id) {
		if _, err = e.recover(ctx, s); err != nil && !errors.Is(err, ErrDataLost) {
			return err
		}
	}
	e.plan, err = e.newPlan(s)
	return err
}

func (s survey) hasConstants(id versionID) bool {
	return slices.ContainsFunc(s, func(r *report) bool { return r.holding(id) != nil && r.holding(id).segments[constant] != nil })
}

func (e *Epoch) save(ctx context.Context, step int, operands []operand) error {
	defer e.archive.holdWrites()()
	last, next := e.store.current(), e.newVersion(step)
	if e.placed {
		next.layers[constant], next.constantsFrom = last.layers[constant], last.constantsFrom
	}
	for _, i := range [...]int{constant, changing} {
		p := e.plan.layers[i]
		if p == nil {
			continue
		}
		l := e.newLayer(p.scheme, nil)
		var kept []byte
		if old := next.layers[i]; old != nil {
			kept = old.dataOf(e.work.Rank())
		}
		if err := e.fill(ctx, l, p, kept, operands); err != nil {
			return err
		}
		next.layers[i] = l
		if i == constant {
			next.constantsFrom = next.id
		}
	}
	if err := e.commit(ctx, next); err != nil {
		return err
	}
	e.plan.layers[constant] = nil
	e.savedNew = e.savedNew || last.id == versionID{} || last.known() && last.step != step
	e.deathLogs.saved(step)
	return nil
}

// fill makes this rank's part of a layer from what it keeps of the last one and from its pieces, and protects it.
func (e *Epoch) fill(ctx context.Context, l *layer, p *layerPlan, kept []byte, operands []operand) error {
	part := l.dataOf(e.work.Rank())
	rest := part[datatype.Copy(part, kept):]
	for _, i := range p.pieces {
		if b := operands[i].buffer; b.Size() > 0 {
			if err := e.pack(ctx, b, rest[:b.Size()]); err != nil {
				return err
			}
			rest = rest[b.Size():]
		}
	}
	if err := e.compareOverlaps(ctx, p, part, operands); err != nil {
		return err
	}
	return e.protect(ctx, l, noCopies)
}

// protect makes the copies or the parity of a layer, of which each rank has its own part. has reports that a holder
// already has a copy.
func (e *Epoch) protect(ctx context.Context, l *layer, has func(part, holder int) bool) error {
	if l.parity > 0 {
		return e.interrupt(e.encode(ctx, l))
	}
	x := e.newExchange()
	for _, part := range l.memberOf {
		for _, holder := range l.groups[part][1:] {
			if !has(part, holder) {
				x.moveBytes(part, l.dataOf(part), holder, l.dataOf(part))
			}
		}
	}
	return e.interrupt(x.wait(ctx))
}

func noCopies(int, int) bool { return false }

func (e *Epoch) newVersion(step int) *version {
	e.versions++
	return &version{id: versionID{e.number, e.versions}, step: step}
}

// commit keeps a version of which this rank's share has arrived, and drops the one before only when
// all ranks have theirs. So there is always a version that all have kept.
func (e *Epoch) commit(ctx context.Context, next *version) error {
	e.store.add(next)
	if err := e.private.Barrier(ctx); err != nil {
		return e.interrupt(err)
	}
	e.flusher.offer(next)
	e.store.keepOnly(next.id)
	e.placed = true
	return nil
}
