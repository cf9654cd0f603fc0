package deaths

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/base/fault"
	"github.com/muster-ft/muster/internal/host/alloc"
)

// Create makes a log for so many members, or the zero Log if it cannot. A page takes memory only once it is used.
func Create(members int) Log {
	entries, fd, address := alloc.PublishSparse(members * entrySize)
	return Log{Address: address, entries: entries, file: []int{fd}}
}

// Open returns another process's log, or the zero Log if that is out of reach.
func Open(pid int, address string) Log { return Log{entries: alloc.MapPublished(pid, address)} }

// Forget frees the pages that have entries of forgotten members only.
func (l Log) Forget(forgotten *fault.Forgotten) {
	page := os.Getpagesize()
	free := func(from, to int) {
		start, end := (from*entrySize+page-1)/page*page, min(to*entrySize, len(l.entries))/page*page
		if start < end {
			_ = unix.Madvise(l.entries[start:end], unix.MADV_REMOVE) // they would only stay
		}
	}
	from := forgotten.From
	for _, kept := range forgotten.Kept {
		free(from, kept)
		from = kept + 1
	}
	free(from, forgotten.To)
}
