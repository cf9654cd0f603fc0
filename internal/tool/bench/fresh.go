package bench

import (
	"encoding/binary"
	"errors"
)

// An application computes what it sends and uses what it receives, so its data has to change caches every time.
// The benchmarks therefore write a stamp to each cache line before a send, and read it after a receive.

const lineBytes = 64

var errStale = errors.New("data arrived without the stamp of its iteration")

// stamp is for an iteration with so many left, itself included. The last has 1, as the rest of a buffer does.
func stamp(left int) byte { return byte(1 + (left-1)&63) }

// lines stamps the cache lines of blocks of T. The zero value, which is the OSU method, touches nothing.
type lines[T element] struct{ step uint }

func linesOf[T element](t trial) lines[T] {
	if t.osu {
		return lines[T]{}
	}
	return lines[T]{uint(lineBytes / binary.Size(T(0)))}
}

func (l lines[T]) write(block []T, stamp T) {
	if l.step == 0 {
		return
	}
	for i := uint(0); i < uint(len(block)); i += l.step {
		block[i] = stamp
	}
}

func (l lines[T]) read(block []T, stamp T) error {
	if l.step == 0 {
		return nil
	}
	for i := uint(0); i < uint(len(block)); i += l.step {
		if block[i] != stamp {
			return errStale
		}
	}
	return nil
}
