package scenario

import (
	"bytes"
	"fmt"
	"math/rand/v2"

	"github.com/muster-ft/muster/internal/testing/simulator/sched"
)

const (
	largest  = 640 << 10 // of the messages
	patterns = 1 << 16
)

// noise is the source of every message's content, and poison fills a buffer that its owner has back. A late write
// spoils the poison, and a late read delivers it.
var (
	noise  = makeNoise()
	poison = bytes.Repeat([]byte{0xDD}, largest)
)

func makeNoise() []byte {
	b := make([]byte, largest+patterns)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // never fails
	return b
}

// pattern returns the content that belongs to a name. It must not be changed.
func pattern(size int, name ...int) []byte {
	offset := uint64(1)
	for _, n := range name {
		offset = (offset + uint64(n)) * 0x9E3779B97F4A7C15
	}
	return noise[offset>>48:][:size]
}

func (k *rank) expect(got, want []byte, what string) {
	if !bytes.Equal(got, want) {
		sched.Fail("lie: %v has the wrong data from %s (%d bytes, for %d)", k, what, len(got), len(want))
	}
}

type returnedBuffer struct {
	memory []byte
	owner  *rank
	call   string
}

// giveBack takes the buffers of a call that has ended.
func (k *rank) giveBack(buffers ...[]byte) {
	for _, b := range buffers {
		if copy(b, poison) > 0 {
			k.returned = append(k.returned, returnedBuffer{b, k, k.doing})
		}
	}
}

func (b *returnedBuffer) lateWrite() error {
	return fmt.Errorf("late write: to a buffer of %d bytes that %v had back from %s", len(b.memory), b.owner, b.call)
}

// checkLatestBuffers is as much of checkBuffers as every step can afford.
func (r *run) checkLatestBuffers() {
	const latest = 4
	for i := max(0, len(r.returned)-latest); i < len(r.returned); i++ {
		if b := &r.returned[i]; b.memory[0] != poison[0] || b.memory[len(b.memory)-1] != poison[0] {
			sched.Fail("%w", b.lateWrite())
		}
	}
}

func (r *run) checkBuffers() error {
	for _, b := range r.returned {
		if !bytes.Equal(b.memory, poison[:len(b.memory)]) {
			return b.lateWrite()
		}
	}
	return nil
}
