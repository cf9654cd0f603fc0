// Package sys makes the system calls that several packages share, or that differ between Linux and macOS.
//
// Those of the fast path, in sys_linux.go and sys_darwin.go, never block. On Linux they also skip the
// scheduler's bookkeeping, and do not allocate.
package sys
