// Package poll lets one set of descriptors be checked by a spinning goroutine and slept on by another.
//
// The descriptors live in an epoll set or a kqueue of their own. That sits inside a second one, and is
// switched off there while somebody spins. So a packet wakes no thread unless the rank is asleep. On
// Linux, Go's netpoller watches the outer set; on macOS, a thread blocks in it.
package poll
