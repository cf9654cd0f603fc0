package sched

import "iter"

// Channels stay real. A task waits until its operation would not block, and then makes it. That cannot pair a
// sender with a receiver, so an unbuffered channel may only be closed.

// Case is the condition on which an operation would not block.
type Case func() bool

// In is the Case of a receive.
func In[T any](c <-chan T) Case {
	return func() bool {
		if len(c) > 0 {
			return true
		}
		select {
		case <-c: // it is closed
			return true
		default:
			return false
		}
	}
}

// Out is the Case of a send.
func Out[T any](c chan<- T) Case {
	if c != nil && cap(c) == 0 {
		panic("a send on an unbuffered channel is not simulated")
	}
	return func() bool { return len(c) < cap(c) }
}

// Select returns the index of a case that is ready. With a default, it returns -1 instead of waiting.
func Select(hasDefault bool, cases ...Case) int {
	Preempt()
	first, chosen := world.random.IntN(len(cases)), -1
	Block(func() bool {
		for i := range cases {
			if i = (first + i) % len(cases); cases[i]() {
				chosen = i
				return true
			}
		}
		chosen = -1
		return hasDefault
	})
	return chosen
}

// Recv is the receive operator.
func Recv[T any](c <-chan T) T {
	value, _ := RecvOK(c)
	return value
}

// RecvOK is the receive operator with two results.
func RecvOK[T any](c <-chan T) (T, bool) {
	Select(false, In(c))
	value, ok := <-c
	return value, ok
}

// Room returns c once a send to it would not block.
func Room[T any](c chan<- T) chan<- T {
	Select(false, Out(c))
	return c
}

// Each is the range over a channel.
func Each[T any](c <-chan T) iter.Seq[T] {
	return func(yield func(T) bool) {
		for value, ok := RecvOK(c); ok && yield(value); {
			value, ok = RecvOK(c)
		}
	}
}
