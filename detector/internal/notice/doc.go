// Package notice has the kernel tell other processes on this host that this one is dying.
//
// A pidfd fires, and sockets close, only once all of a process's memory has been freed, which takes milliseconds or,
// for a large process, seconds. A robust futex is marked before that, as the thread that holds it ends. That thread
// does nothing else, so it ends only with its process or at an exec.
//
// For a moment after the notice, other threads of the process may still run, and finish a write to a peer's memory.
package notice
