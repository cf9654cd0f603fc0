package heartbeat

import (
	"slices"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/job/roster"
	"github.com/muster-ft/muster/internal/mpi/node/internal/heartbeat/rules"
)

func TestOnlyAFreshDatagramOfThisRunForThisMemberIsTaken(t *testing.T) {
	run := roster.Run{ID: [16]byte{1}, Secret: [32]byte{2}}
	otherRun, otherSecret := run, run
	otherRun.ID[0]++
	otherSecret.Secret[0]++
	beat := rules.Note{Kind: rules.Beat, Timeout: time.Second, Observers: rules.Panel{1, 2, rules.Nobody}}
	sender, receiver := newSeal(run, 0), newSeal(run, 1)
	overtaken, good := sender.wrap(nil, 1, beat), sender.wrap(nil, 1, beat)
	refuses := func(what string, datagram []byte) {
		t.Helper()
		if _, _, ok := receiver.unwrap(datagram); ok {
			t.Errorf("took a datagram that %s", what)
		}
	}

	refuses("is of another run", newSeal(otherRun, 0).wrap(nil, 1, beat))
	refuses("has another secret", newSeal(otherSecret, 0).wrap(nil, 1, beat))
	refuses("is for another member", sender.wrap(nil, 2, beat))
	refuses("has no timeout", sender.wrap(nil, 1, rules.Note{Kind: rules.Beat}))
	refuses("is too long", append(slices.Clone(good), 0))
	for i := range good {
		refuses("is cut short", good[:i])
		changed := slices.Clone(good)
		changed[i] ^= 1
		refuses("was changed", changed)
	}
	if from, note, ok := receiver.unwrap(good); !ok || from != 0 || note != beat {
		t.Fatalf("got %+v from %d, ok %v", note, from, ok)
	}
	refuses("has come before", good)
	refuses("was overtaken", overtaken)
}
