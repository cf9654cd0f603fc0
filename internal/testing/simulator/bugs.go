package main

const (
	commDir      = "internal/mpi/comm/"
	nodeDir      = "internal/mpi/node/"
	resilientDir = "ft/resilient/"
	storageDir   = "internal/checkpoint/storage/"
	oscDir       = "internal/mpi/osc/"

	skipped = "if !BUG { RIGHT }"
)

var bugs = []bug{
	// Failover.
	{"frames-not-resent", "messages", "pml/internal/stream/stream.go", "s.out.rewind()", skipped},
	{"chunks-not-resent", "messages", "pml/internal/railset/set.go", "s.Pending.Push(r.unacked.Pop().Range)", "if BUG { r.unacked.Pop() } else { RIGHT }"},
	{"no-redial", "messages", "pml/failover.go", "p.redial(r)", skipped},
	{"shunned-chunks-lost", "messages", "pml/internal/railset/silence.go", "s.Pending.Push(chunk.Range)", skipped},
	// Eviction.
	{"evicted-stays-connected", "messages", "pml/eviction.go", "p.rails.Rest()", skipped},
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
	{"past-not-seated", "spares", nodeDir + "members.go", "admitted := kept && past.Seats[i] != roster.Unclaimed", "RIGHT; if BUG { admitted = kept && spare.admitted }"},
	{"past-generation-ignored", "spares", commDir + "forget.go", "t.replaceClosing(generation, admitted)", "if BUG { generation = t.generation + 1 }; RIGHT"},
	{"receipts-not-awaited", "spares", "internal/job/roster/forget.go", "!settled[r.keys.receipt(member)]", "RIGHT && !BUG"},
	// Windows.
	{"dead-holder-kept", "windows", oscDir + "locks.go", "if k.rank == rank {", "if k.rank == rank && !BUG {"},
	{"exclusive-lock-shared", "windows", oscDir + "locks.go", "t.mode == Shared && c.mode == Shared", "RIGHT || BUG"},
	{"grant-not-recalled", "windows", oscDir + "window.go", "\t\tw.recall()", skipped},
	// Checkpoints.
	{"old-version-dropped-early", "checkpoints", resilientDir + "save.go", "e.store.add(next)", "RIGHT; if BUG { e.store.keepOnly(next.id) }"},
	{"newest-version-stands", "checkpoints", resilientDir + "survey.go", "!r.excused(h.id) && r.holding(h.id) == nil", "RIGHT && !BUG"},
	{"plan-outlives-layout", "checkpoints", resilientDir + "save.go", "!e.plan.own.equal(&own.request)", "RIGHT && !BUG"},
	{"old-constants-dropped", "checkpoints", resilientDir + "save.go", "kept = old.dataOf(e.work.Rank())", skipped},
	// Parity.
	{"padding-not-cleared", "checkpoints", resilientDir + "parity.go", "clear(room[n:])", skipped},
	{"stripe-shares-domain", "checkpoints", resilientDir + "placement.go", "n/largestDomain(levels),", "map[bool]int{false: n / largestDomain(levels), true: n}[BUG],"},
	// Retirement.
	{"no-hand-over", "checkpoints", resilientDir + "regroup.go", "len(staying) > 0 && len(e.leaving) > 0", "RIGHT && !BUG"},
	{"one-heir", "checkpoints", resilientDir + "regroup.go", "copies = l.parity + 1", "RIGHT; if BUG { copies = 1 }"},
	{"last-ranks-do-not-flush", "checkpoints", resilientDir + "regroup.go", "len(staying) < max(1, e.config.MinRanks)", "RIGHT && !BUG"},
	{"decision-retires-too", "checkpoints", resilientDir + "run.go", "if len(end.leaving) == 0 {", `if BUG && end.leaves(l.comm.Rank()) { return e.retirement(end) } else if BUG || len(end.leaving) == 0 {`},
	{"progress-not-counted", "checkpoints", resilientDir + "run.go", "bit(!end.savedNew)", "bit(!end.savedNew || BUG)"},
	// Storage.
	{"own-version-written", "checkpoints", resilientDir + "flusher.go", "err == nil && s.id.sequence < all[0]", "RIGHT && !BUG"},
	{"gate-left-open", "checkpoints", resilientDir + "epoch.go", "e.flusher.admit(ctx)", "map[bool]*flusher{false: e.flusher}[BUG].admit(ctx)"},
	{"segment-reused-in-write", "checkpoints", resilientDir + "write.go", "own, failure := f.writeParts(ctx, id, s, reused != nil)\n\ts.release(f.pool)",
		"if BUG { s.release(f.pool) }; own, failure := f.writeParts(ctx, id, s, reused != nil)\n if !BUG { s.release(f.pool) }"},
	{"commit-without-all-parts", "checkpoints", resilientDir + "write.go", "\tif failure == nil {", "if BUG { failure = nil }; RIGHT"},
	{"stale-constants-listed", "checkpoints", resilientDir + "flusher.go", "s.constantsFrom == (versionID{all[1], all[2]})", "(RIGHT || BUG && all[2] > 0)"},
	{"flush-does-not-hurry", "checkpoints", resilientDir + "flusher.go", "f.hurry = sequence", skipped},
	{"restored-counts-as-stored", "checkpoints", resilientDir + "restore.go", "r.holding(old.id).stored", "(RIGHT || BUG)"},
	{"damage-starts-afresh", "checkpoints", resilientDir + "resume.go", "case c.skipped != nil:", "case c.skipped != nil && !BUG:"},
	{"listed-constants-pruned", "checkpoints", storageDir + "prune.go", "\t\tmarkParts(kept, m)", "if !BUG || previous { RIGHT }"},
	// Disputes.
	{"reset-is-last-word", "messages", "internal/msg/mesh/lifeline.go", "errors.Is(err, io.EOF)", "(RIGHT || BUG)"},
	{"answer-ignored", "messages", "detector/internal/rules/judge.go", "!answered || graceOver", "RIGHT || BUG"},
}
