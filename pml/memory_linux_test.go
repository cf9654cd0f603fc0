package pml_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/muster-ft/muster/internal/base/wire"
)

func TestSharedMemoryIsReachedAfterDialingEachOtherAtOnce(t *testing.T) {
	d := duo{t: t, members: setup{Members: 2}.start(t)}
	d.contexts = open(d.members, 1)
	links := func(m *member) int { return m.metric("rail_links", "transport", "shm") }
	// Each has the other's link before its own.
	for _, m := range d.members {
		m.afterDial = func() {
			for deadline := time.Now().Add(patience); !m.accepted.Load() && time.Now().Before(deadline); {
				time.Sleep(time.Millisecond)
			}
		}
	}
	origin, target := d.members[0], d.members[1]
	origin.locked(func() {
		target.locked(func() {
			origin.Control().Connect(1)
			target.Control().Connect(0)
		})
	})
	d.begin(0, 8)()
	d.begin(1, 8)()
	eventually(t, "one link", func() bool { return links(origin) == 1 && links(target) == 1 })

	memory, got := noise[:64], make([]byte, 64)
	var region wire.Region
	var reached bool
	target.locked(func() { region, _, _ = target.Control().Share(0, memory) })
	origin.locked(func() { reached = origin.Control().Access(1, false, got, &region, 0) })
	if !reached || !bytes.Equal(got, memory) {
		t.Fatalf("Access reported %v and read %x, want %x", reached, got, memory)
	}
}
