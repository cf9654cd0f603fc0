package main

const (
	commDir = "internal/mpi/comm/"
	nodeDir = "internal/mpi/node/"
	oscDir  = "internal/mpi/osc/"

	skipped = "if !BUG { RIGHT }"
)

var bugs = []bug{
	// Failover.
	{"frames-not-resent", "messages", "pml/internal/stream/stream.go", "s.out.rewind()", skipped},
	{"chunks-not-resent", "messages", "pml/internal/railset/set.go", "s.Pending.Push(r.unacked.Pop().Range)", "if BUG { r.unacked.Pop() } else { RIGHT }"},
	{"no-redial", "messages", "pml/failover.go", "p.redial(r)", skipped},
	// Credit.
	{"express-keeps-credit", "messages", "pml/express.go", "p.returnCredit(len(payload))", skipped},
	{"credit-ignored", "messages", "pml/send.go", "size <= p.eagerLimit && p.stream.Credit.Covers(size)", "size <= p.eagerLimit && (BUG || p.stream.Credit.Covers(size))"},
	// Pushed messages.
	{"pushed-offer-released", "messages", "pml/incoming.go", "m != nil && m.pushing != unpushed", "RIGHT && !BUG"},
	{"chunk-overtakes-offer", "messages", "pml/push.go", "p.stream.Acked() >= t.offerEnd", "RIGHT || BUG"},
	{"resent-chunk-overtakes", "messages", "pml/stripe.go", "r := t.nextRail(next.Len())", "RIGHT; if BUG && next.Again { r = p.soonestRail(next.Len()) }"},
	// Direct access.
	{"write-not-awaited", "messages", "pml/verdict.go", "r.direct.Seal(farewell)", "RIGHT || BUG"},
	{"put-not-barred", "messages", "pml/exposure.go", "r.Referee.Bar(t.m.offer.ID)", "BUG || RIGHT"},
	{"retraction-unrefereed", "messages", "pml/retract.go", "t.refereeRail.Referee.Retract(t.ID)", "RIGHT || BUG"},
	// Striped gets and puts.
	{"flights-not-settled", "messages", "pml/array.go", "r.queue.Settle(n)", skipped},
	{"one-flight-settled", "messages", "pml/array.go", "r.flights[n-1].of != s", "RIGHT || BUG && n > 1 && r.flights[n-2].of == s"},
	{"one-rail-settled", "messages", "pml/array.go", "\t\t\tr.Ready()", "RIGHT; if BUG { break }"},
	{"lost-piece-skipped", "messages", "pml/array.go", "if s := f.of; s.op != nil {", "if s := f.of; s.op != nil && !BUG {"},
	{"gap-ignored", "messages", "pml/internal/rndv/pieces.go", "if len(p.open) > 0 {", "if len(p.open) > 0 && !BUG {"},
	{"promise-not-kept", "messages", "pml/exposure.go", "t.endPromise(nil)", skipped},
	// Agreement and creation.
	{"verdicts-not-applied", "spares", commDir + "notice.go", "t.ApplyVerdicts(m.Verdicts)", skipped},
	{"absence-withheld", "creation", commDir + "held.go", "t.underWay[id] > 0 ||", "RIGHT BUG && len(t.underWay) > 0 ||"},
	{"early-notices-dropped", "creation", commDir + "held.go", "h.notices = append(h.notices, heldNotice{from, m})", skipped},
	// Spares.
	{"claim-unconfirmed", "spares", nodeDir + "spare.go", "case n.confirmed:", "case n.confirmed || BUG:"},
	// Windows.
	{"dead-holder-kept", "windows", oscDir + "locks.go", "if k.rank == rank {", "if k.rank == rank && !BUG {"},
	{"exclusive-lock-shared", "windows", oscDir + "locks.go", "t.mode == Shared && c.mode == Shared", "RIGHT || BUG"},
	{"grant-not-recalled", "windows", oscDir + "window.go", "\t\tw.recall()", skipped},
	// Checkpoints.
	{"old-version-dropped-early", "checkpoints", "ft/resilient/save.go", "e.store.add(next)", "RIGHT; if BUG { e.store.keepOnly(next.id) }"},
	{"newest-version-stands", "checkpoints", "ft/resilient/survey.go", "!r.excused(h.id) && r.holding(h.id) == nil", "RIGHT && !BUG"},
	// Disputes.
	{"answer-ignored", "messages", "detector/internal/rules/judge.go", "!answered || graceOver", "RIGHT || BUG"},
}
