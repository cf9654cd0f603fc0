// Package deaths keeps the times at which members were first known to be dead, in memory that a launcher shares
// with its ranks.
//
// The job's exit code rests on the order of the deaths, and the kernel reports exits in another: a rank can have
// the early notice of a death, and die itself, before the first process has been dismantled.
package deaths

import (
	"encoding/binary"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-ft/muster/internal/host/sys"
)

const (
	entrySize = 8
	// follows is the bit of an entry that Follow sets. No time has it.
	follows = 1 << 63
)

// Log has an entry for each member. The zero Log has room for none.
type Log struct {
	// Address is what Open takes, in the process that made the log.
	Address string
	entries []byte
	file    []int // keeps it open for others
}

// now is the same for all processes of a host.
func now() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t) // every kernel has that clock
	return time.Duration(t.Nano())
}

// Note returns when a member was first known to be dead, which may be now. It reports whether the log has that.
func (l Log) Note(member int) (at time.Duration, logged bool) {
	entry := l.entry(member)
	if entry == nil {
		return now(), false
	}
	// Two that write at once have both yet to act on the death, so either time will do.
	if binary.NativeEndian.Uint64(entry) == 0 {
		binary.NativeEndian.PutUint64(entry, uint64(now()))
	}
	return time.Duration(binary.NativeEndian.Uint64(entry) &^ follows), true
}

// Follow notes that a member, the caller, is about to exit because of another's failure.
func (l Log) Follow(member int) {
	if at, logged := l.Note(member); logged {
		binary.NativeEndian.PutUint64(l.entry(member), uint64(at)|follows)
	}
}

// Followed reports whether a member has called Follow.
func (l Log) Followed(member int) bool {
	entry := l.entry(member)
	return entry != nil && binary.NativeEndian.Uint64(entry)&follows != 0
}

func (l Log) entry(member int) []byte {
	if member < 0 || member >= len(l.entries)/entrySize {
		return nil
	}
	return l.entries[member*entrySize:]
}

// Close ends this process's use of the log.
func (l Log) Close() {
	if l.entries != nil {
		sys.Unmap(l.entries)
	}
	sys.CloseAll(l.file...)
}
