package deaths

import "github.com/muster-ft/muster/internal/host/alloc"

// Create makes a log for so many members, or the zero Log if it cannot.
func Create(members int) Log {
	entries, fd, address := alloc.Publish(members * entrySize)
	return Log{Address: address, entries: entries, file: []int{fd}}
}

// Open returns another process's log, or the zero Log if that is out of reach.
func Open(pid int, address string) Log { return Log{entries: alloc.MapPublished(pid, address)} }
