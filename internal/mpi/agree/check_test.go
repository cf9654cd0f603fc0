package agree_test

import (
	"slices"

	"github.com/muster-ft/muster/internal/mpi/agree"
)

func subset(small, large []int) bool {
	return !slices.ContainsFunc(small, func(rank int) bool { return !slices.Contains(large, rank) })
}

func lingers(d Death) bool { return d.Lingers }

// check judges a finished run from outside.
func (w *world) check() {
	survivors := slices.DeleteFunc(slices.Clone(w.ranks), func(r *rank) bool { return r.convicted || r.isAbsent() })
	for _, r := range survivors {
		first := survivors[0]
		for instance := range w.Agreements {
			if instance >= len(r.calls) || !r.calls[instance].decided {
				w.fail("rank %d hangs in agreement %d", r.number, instance)
				return
			}
			w.checkCall(r, instance, &first.calls[instance].value)
		}
	}
	if len(survivors) > 0 {
		for instance, c := range survivors[0].calls {
			w.checkDecision(instance, &c.value)
			if instance > 0 && c.value.Purposes&^purposeAfter(&survivors[0].calls[instance-1].value) != 0 && !slices.ContainsFunc(w.Deaths, lingers) {
				w.fail("agreement %d has a contribution that follows from an overturned decision", instance)
			}
		}
	}
}

func (w *world) checkCall(r *rank, instance int, common *agree.Value) {
	c := &r.calls[instance]
	switch v := &c.value; {
	case v.Flags != common.Flags || !slices.Equal(v.Dead, common.Dead) || !slices.Equal(v.Acked, common.Acked) || !slices.Equal(v.Absent, common.Absent):
		w.fail("agreement %d is split: rank %d decided %+v, and another %+v", instance, r.number, *v, *common)
	case v.Flags&flagOf(r.number) != 0:
		w.fail("agreement %d left out the flags of rank %d", instance, r.number)
	case !subset(c.known, v.Dead):
		w.fail("agreement %d kept one of %v, which rank %d knew to be dead", instance, c.known, r.number)
	case !subset(v.Acked, c.acked):
		w.fail("agreement %d took %v as acknowledged, and rank %d had acknowledged %v", instance, v.Acked, r.number, c.acked)
	}
}

func (w *world) checkDecision(instance int, v *agree.Value) {
	if !subset(v.Dead, w.Dead) {
		w.fail("agreement %d excluded %v, and only %v died", instance, v.Dead, w.Dead)
	}
	for _, dead := range w.Dead {
		if (v.Flags&flagOf(dead) != 0 || instance >= len(w.ranks[dead].calls)) && !v.Excludes(dead) {
			w.fail("agreement %d left out rank %d without saying so", instance, dead)
		}
	}
}
