package sys

import "golang.org/x/sys/unix"

// Unmap undoes a mapping.
func Unmap(memory []byte) {
	_ = unix.Munmap(memory) // fails only for what is not a mapping
}

// CloseAll closes the descriptors that are not negative.
func CloseAll(fds ...int) {
	for _, fd := range fds {
		if fd >= 0 {
			_ = unix.Close(fd) // nothing is buffered, and the descriptor is gone either way
		}
	}
}
