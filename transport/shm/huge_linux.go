package shm

import (
	"bytes"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/base/datatype"
)

// Cross-memory attach spends about half of its time on finding and pinning 4 KiB pages. So memory that is
// used for it again and again is moved to huge pages, which a program cannot tell but for its speed.
const (
	hugePage = 2 << 20
	// promoteAfter is the traffic which shows that a page holds no passing buffer: a few large transfers, of
	// which each counts for mostPerTransfer, or many small ones. A move costs about as much as a first touch.
	promoteAfter, mostPerTransfer = 3 * mostPerTransfer, 256 << 10
	// repromoteAfter allows for the runtime, which splits a page when it frees a part.
	repromoteAfter = 4096 * mostPerTransfer
	// promotePatience is the longest that a transfer waits for a move.
	promotePatience = 20 * time.Millisecond
)

// hugePagesOnRequest is false where the kernel gives them unasked, or its administrator wants none.
var hugePagesOnRequest = sync.OnceValue(func() bool {
	mode, _ := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled")
	return bytes.Contains(mode, []byte("[madvise]"))
})

// promoter counts the traffic through the pages that were used last. Calls of note must not overlap.
type promoter struct {
	pages [256]struct {
		number uintptr
		bytes  int
	}
	moves sync.WaitGroup
}

func (p *promoter) note(buffer []byte) {
	if len(buffer) == 0 || !hugePagesOnRequest() {
		return
	}
	var due []uintptr
	start := datatype.Address(buffer)
	for number := start / hugePage; number*hugePage < start+uintptr(len(buffer)); number++ {
		page := &p.pages[number%uintptr(len(p.pages))]
		if page.number != number {
			page.number, page.bytes = number, 0
		}
		page.bytes += min(len(buffer), mostPerTransfer)
		if page.bytes >= promoteAfter {
			page.bytes, due = -repromoteAfter, append(due, number)
		}
	}
	if due != nil {
		p.promote(due)
	}
}

// promote waits for the move, because a copy and a move of one page hold each other up. The wait is bounded,
// since the kernel may have to compact memory first.
func (p *promoter) promote(pages []uintptr) {
	const attempts = 4
	moved := make(chan struct{})
	p.moves.Go(func() {
		defer close(moved)
		for _, number := range pages {
			// A page that is pinned for a copy is refused for the moment. Any other refusal costs only speed.
			for range attempts {
				if _, _, errno := unix.Syscall(unix.SYS_MADVISE, number*hugePage, hugePage, unix.MADV_COLLAPSE); errno != unix.EAGAIN {
					break
				}
			}
		}
	})
	select {
	case <-moved:
	case <-time.After(promotePatience):
	}
}
