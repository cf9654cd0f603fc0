package shm

import (
	"bytes"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/datatype"
)

// Cross-memory attach spends about half of its time on finding and pinning 4 KiB pages. So memory that is
// used for it again and again is moved to huge pages, which a program cannot tell but for its speed.
const (
	hugePage = 2 << 20
	// promoteAfter is the traffic through a page that has cost about as much as the move will.
	promoteAfter = 3 * hugePage
	// repromoteAfter allows for the runtime, which splits a page when it frees a part.
	repromoteAfter = 1024 * hugePage
	// smallestPromoted bounds the memory that a move adds to the process, as a multiple of the buffer.
	smallestPromoted = hugePage / 16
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
	if len(buffer) < smallestPromoted || !hugePagesOnRequest() {
		return
	}
	var due []uintptr
	start := datatype.Address(buffer)
	for end := start + uintptr(len(buffer)); start < end; {
		number := start / hugePage
		page, next := &p.pages[number%uintptr(len(p.pages))], min(end, (number+1)*hugePage)
		if page.number != number {
			page.number, page.bytes = number, 0
		}
		if page.bytes += int(next - start); page.bytes >= promoteAfter {
			page.bytes, due = -repromoteAfter, append(due, number)
		}
		start = next
	}
	if due != nil {
		p.promote(due)
	}
}

// promote works aside, because the kernel may have to compact memory first.
func (p *promoter) promote(pages []uintptr) {
	const attempts = 4
	p.moves.Go(func() {
		for _, number := range pages {
			// A page that is pinned for a copy is refused for the moment. Any other refusal costs only speed.
			for range attempts {
				if _, _, errno := unix.Syscall(unix.SYS_MADVISE, number*hugePage, hugePage, unix.MADV_COLLAPSE); errno != unix.EAGAIN {
					break
				}
			}
		}
	})
}
