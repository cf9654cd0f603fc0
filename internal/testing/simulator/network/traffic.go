package network

import (
	"github.com/muster-ft/muster/internal/base/wire"
	"github.com/muster-ft/muster/internal/mpi/service"
)

// Traffic is what all processes have sent on the rails.
type Traffic struct {
	// Bytes are those of frames, chunks and handshakes. Dials are the attempts to connect, for links and for probes.
	Bytes, Dials int
	// Control counts the frames of control messages, and Relays those among them that only pass verdicts on.
	Control, ControlBytes, Relays int
}

func (t *Traffic) countFrame(head, payload []byte) {
	size := len(head) + len(payload)
	t.Bytes += size
	if wire.Kind(head[0]) == wire.KindService {
		t.Control++
		t.ControlBytes += size
		if head[1] == service.Verdicts {
			t.Relays++
		}
	}
}

// Links counts the open links of each live process, by its id.
func (n *Network) Links() map[int]int {
	links := map[int]int{}
	for _, s := range n.sockets {
		if s.linked && s.memory == nil && s.handles > 0 {
			links[s.owner.PID]++
		}
	}
	for _, end := range n.ends {
		if end.farewell == nil && !end.process.Dead() {
			links[end.process.PID]++
		}
	}
	return links
}
