package transport_test

import (
	"testing"

	"github.com/muster-ft/muster/internal/host/alloc"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/internal/conformance"
	"github.com/muster-ft/muster/transport/shm"
)

// sharedMemory is the subject of transporttest.Run, and memory that peers can map besides.
func sharedMemory() conformance.Subject {
	var memory alloc.Shared
	return conformance.Subject{
		Open: func() (transport.Transport, error) { return shm.New(shm.Config{JobSize: 2, Memory: &memory}) },
		Alloc: func(t testing.TB, size int) []byte {
			block := must(alloc.NewBlock(size))(t)
			memory.Add(block)
			t.Cleanup(func() { memory.Free(block) })
			return block.Bytes()
		},
		Has: conformance.Parks | conformance.Copies,
	}
}

func TestSharedMemory(t *testing.T) { sharedMemory().Run(t) }

func TestThrottledSharedMemory(t *testing.T) {
	s := sharedMemory()
	s.Open = throttled(t, s.Open)
	s.Run(t)
}
