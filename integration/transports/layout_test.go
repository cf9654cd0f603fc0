package transports

import (
	"runtime"
	"slices"
	"testing"

	"github.com/muster-ft/muster/ft"
	"github.com/muster-ft/muster/internal/testing/ranktest"
)

// A layout puts blocks of words in memory.
type layout int

const (
	contiguous layout = iota
	strided
	indexed // backwards
	shaped  // backwards
	layouts
)

const gap = 0xdeadbeef

// lay returns memory with gaps around blocks that hold message salt, and its description.
func (l layout) lay(blocks, block, salt int) ([]uint64, ft.Buffer) {
	stride := block + min(int(l), 1)
	memory, offsets := slices.Repeat([]uint64{gap}, blocks*stride+1), make([]int, blocks)
	for i := range offsets {
		if offsets[i] = i * stride; l >= indexed {
			offsets[i] = (blocks - 1 - i) * stride
		}
		for j := range block {
			memory[offsets[i]+j] = ranktest.Word(salt, i*block+j)
		}
	}
	if l == indexed {
		return memory, ft.Indexed(memory, offsets, slices.Repeat([]int{block}, blocks))
	}
	if l == shaped {
		return memory, ft.Shaped(memory, offsets[0], ft.BlockShape[uint64](block).Repeat(blocks, -stride))
	}
	return memory, ft.Strided(memory, blocks, block, stride)
}

// carrier names the protocol that a large message takes: only memory in one piece can be exposed.
func (p path) carrier(from, to layout) string {
	canGet, canPut := from == contiguous, to == contiguous
	switch {
	case p.protocol == "copy", p.protocol == "split" && canGet && canPut:
		return p.protocol
	case p.protocol != "put" && canGet:
		return "get"
	case canPut:
		return "put"
	}
	return "copy"
}

func allocated() int {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.TotalAlloc)
}

func exchangeLayouts(r *ranktest.Rank, from, to layout, blocks, block int, protocol string) {
	const scratch = mib
	own := []layout{from, to}[r.Rank]
	want, _ := own.lay(blocks, block, 0)
	memory, buffer := own.lay(blocks, block, r.Rank)
	count := func() float64 {
		return r.Metric("muster_messages_total", "protocol", protocol, "direction", []string{"sent", "received"}[r.Rank])
	}
	messages, before := count(), allocated()
	var err error
	if r.Rank == 0 {
		err = r.World.Send(r.Ctx, buffer, 1, 0)
	} else {
		_, err = r.World.Recv(r.Ctx, buffer, 0, 0)
	}
	r.Must(err)
	if temporary := allocated() - before; temporary > scratch || !slices.Equal(memory, want) || count() != messages+1 {
		r.Fatalf("%d blocks from layout %d to %d: right data %v, %v messages by %s, %d bytes allocated",
			blocks, from, to, slices.Equal(memory, want), count()-messages, protocol, temporary)
	}
}

func TestLayoutsOnEveryProtocol(t *testing.T) {
	onEachPath(t, func(r *ranktest.Rank, p path) {
		for from := range layouts {
			for to := range layouts {
				exchangeLayouts(r, from, to, 2, 2, "inline")
				exchangeLayouts(r, from, to, 300, 7, "eager")
				exchangeLayouts(r, from, to, 503, 1001, p.carrier(from, to))
			}
		}
	})
}
