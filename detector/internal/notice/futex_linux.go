package notice

import (
	"math"
	"runtime"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The bits of a robust futex. The rest is its holder's thread id.
const (
	hasWaiters = 1 << 31
	holderDied = 1 << 30
)

const futexWait, futexWake = 0, 1

// futex is a word in shared memory.
type futex struct{ atomic.Uint32 }

func futexAt(page []byte) *futex { return (*futex)(unsafe.Pointer(&page[0])) }

// wait sleeps while the word has this value, and may return early.
func (f *futex) wait(value uint32) error {
	_, _, errno := unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(f)), futexWait, uintptr(value), 0, 0, 0)
	if errno == 0 || errno == unix.EINTR || errno == unix.EAGAIN {
		return nil
	}
	return errno
}

func (f *futex) wakeAll() {
	_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(f)), futexWake, math.MaxInt32) // fails only where wait does
}

// robustList is the kernel's robust_list_head, and then its one entry.
type robustList struct {
	first, offset, pending uintptr
	next                   uintptr
}

// holdDuring holds the futex on a thread of its own while wait runs. It does nothing if the kernel refuses.
func (f *futex) holdDuring(wait func()) {
	const headSize = unsafe.Offsetof(robustList{}.next)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var pinner runtime.Pinner
	defer pinner.Unpin()
	list := new(robustList)
	pinner.Pin(list)
	list.first, list.next = uintptr(unsafe.Pointer(&list.next)), uintptr(unsafe.Pointer(list))
	list.offset = uintptr(unsafe.Pointer(f)) - list.first

	var usual, size uintptr // in a program with cgo, the C library has a list for each thread
	_, _, errno := unix.RawSyscall(unix.SYS_GET_ROBUST_LIST, 0, uintptr(unsafe.Pointer(&usual)), uintptr(unsafe.Pointer(&size)))
	if errno == 0 {
		_, _, errno = unix.RawSyscall(unix.SYS_SET_ROBUST_LIST, uintptr(unsafe.Pointer(list)), headSize, 0)
	}
	if errno != 0 {
		return
	}
	f.Store(uint32(unix.Gettid()) | hasWaiters)
	wait()
	f.Store(0)
	f.wakeAll()
	_, _, _ = unix.RawSyscall(unix.SYS_SET_ROBUST_LIST, usual, headSize, 0) // it has just worked
}
