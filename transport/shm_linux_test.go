package transport_test

import (
	"testing"

	"github.com/muster-ft/muster/internal/host/alloc"
	"github.com/muster-ft/muster/transport"
	"github.com/muster-ft/muster/transport/internal/conformance"
	"github.com/muster-ft/muster/transport/shm"
)

// sharedMemory is the subject of transporttest.Run, and memory that peers can map besides.
func sharedMemory(jobSize int) conformance.Subject {
	var memory alloc.Shared
	return conformance.Subject{
		Open: func() (transport.Transport, error) { return shm.New(shm.Config{JobSize: jobSize, Memory: &memory}) },
		Alloc: func(t testing.TB, size int) []byte {
			block := must(alloc.NewBlock(size))(t)
			memory.Add(block)
			t.Cleanup(func() { memory.Free(block) })
			return block.Bytes()
		},
		Has: conformance.Parks | conformance.Copies,
	}
}

func TestSharedMemory(t *testing.T) { sharedMemory(2).Run(t) }

// These links begin with small rings, and are upgraded in the middle of the longer checks.
func TestCompactSharedMemory(t *testing.T) { sharedMemory(128).Run(t) }

func TestThrottledSharedMemory(t *testing.T) {
	s := sharedMemory(2)
	s.Open = throttled(t, s.Open)
	s.Run(t)
}
