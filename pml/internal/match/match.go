// Package match holds the queues of MPI matching: posted receives and unexpected messages.
//
// Most matches are at the front of a queue, or just after the last one with the same key. Searches walk
// from there for as long as the entries that were pushed have paid for. Only then do they build a hash
// index, which keeps every order of matching linear in total.
package match

import "iter"

// Any is the wildcard, for both source and tag.
const Any = -1

// Key is a message's source and tag, or a receive's pattern.
type Key struct{ Source, Tag int32 }

func (pattern Key) accepts(message Key) bool {
	return (pattern.Source == message.Source || pattern.Source == Any) && (pattern.Tag == message.Tag || pattern.Tag == Any)
}

// patterns lists all that accept a message.
func (message Key) patterns() [4]Key {
	return [4]Key{message, {Any, message.Tag}, {message.Source, Any}, {Any, Any}}
}

// Entry is a place in a queue. Its owner embeds it.
type Entry[T any] struct {
	Key
	owner      *T
	prev, next *Entry[T]
	queue      *queue[T]
	order      uint64
}

// Queued reports whether the entry is in a queue.
func (e *Entry[T]) Queued() bool { return e.queue != nil }

// Later yields the owners of the entries after a queued one.
func (e *Entry[T]) Later() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for next := e.next; next != nil && yield(next.owner); {
			next = next.next
		}
	}
}

// Remove takes a queued entry out.
func (e *Entry[T]) Remove() {
	q := e.queue
	if e.prev == nil {
		q.head = e.next
	} else {
		e.prev.next = e.next
	}
	if e.next == nil {
		q.tail = e.prev
	} else {
		e.next.prev = e.prev
	}
	if q.resume == e {
		q.resume = e.next
	}
	e.prev, e.next, e.queue = nil, nil, nil
	q.length--
	// The index keeps removed entries until they outnumber the rest.
	if q.index != nil {
		q.stale++
		if q.stale > 8*q.length {
			q.index = nil
		}
	}
}

// A search may always take freeSteps, and each push pays for stepsPerPush more, up to a limit.
const freeSteps, stepsPerPush, mostSteps = 8, 16, 4096

type queue[T any] struct {
	head, tail *Entry[T]
	length     int
	pushed     uint64

	// No entry before resume matches resumeKey.
	resume    *Entry[T]
	resumeKey Key
	steps     int

	index   map[Key][]reference[T]
	indexed uint64 // the order of the last entry in the index
	stale   int
}

// reference outlives its entry, which may be in use again elsewhere.
type reference[T any] struct {
	entry *Entry[T]
	order uint64
}

// Push adds an entry at the back.
func (q *queue[T]) Push(e *Entry[T], key Key, owner *T) {
	q.pushed++
	q.length++
	q.steps += stepsPerPush
	e.Key, e.owner, e.prev, e.queue, e.order = key, owner, q.tail, q, q.pushed
	if q.tail == nil {
		q.head = e
	} else {
		q.tail.next = e
	}
	q.tail = e
}

// Insert adds an entry before the first whose owner is later, or else at the back.
func (q *queue[T]) Insert(e *Entry[T], key Key, owner *T, later func(*T) bool) {
	next := q.head
	for next != nil && !later(next.owner) {
		next = next.next
	}
	if next == nil {
		q.Push(e, key, owner)
		return
	}
	q.length++
	q.steps += stepsPerPush
	q.index, q.resume = nil, nil
	e.Key, e.owner, e.prev, e.next, e.queue = key, owner, next.prev, next, q
	next.prev = e
	if e.prev == nil {
		q.head = e
	} else {
		e.prev.next = e
	}
}

// Len returns the number of entries.
func (q *queue[T]) Len() int { return q.length }

// First returns the oldest owner, or nil.
func (q *queue[T]) First() *T {
	if q.head == nil {
		return nil
	}
	return q.head.owner
}

// All yields the owners in order. The loop may remove the one it is given.
func (q *queue[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for e := q.head; e != nil; {
			next := e.next
			if !yield(e.owner) {
				return
			}
			e = next
		}
	}
}

// walk looks for the oldest match, and reports whether its answer is final.
func (q *queue[T]) walk(key Key, keyIsPattern bool) (found *T, final bool) {
	e := q.head
	if q.resume != nil && q.resumeKey == key {
		e = q.resume
	}
	steps := min(q.steps, mostSteps) + freeSteps
	for ; e != nil && steps > 0; e, steps = e.next, steps-1 {
		if keyIsPattern && key.accepts(e.Key) || !keyIsPattern && e.accepts(key) {
			found, q.resume, q.resumeKey = e.owner, e, key
			break
		}
	}
	q.steps = min(q.steps, steps)
	return found, found != nil || e == nil
}

// update indexes the entries that are new, each under the first n of its key's patterns.
func (q *queue[T]) update(n int) {
	if q.index == nil {
		q.index, q.indexed, q.stale = make(map[Key][]reference[T], q.length), 0, 0
		// Insert leaves its entry without a place in the order.
		for e := q.head; e != nil; e = e.next {
			q.pushed++
			e.order = q.pushed
		}
	}
	var first *Entry[T]
	for e := q.tail; e != nil && e.order > q.indexed; e = e.prev {
		first = e
	}
	for e := first; e != nil; e = e.next {
		patterns := e.patterns()
		for _, key := range patterns[:n] {
			q.index[key] = append(q.index[key], reference[T]{e, e.order})
		}
	}
	q.indexed = q.pushed
}

// first returns the oldest entry under a key in the index.
func (q *queue[T]) first(key Key) *Entry[T] {
	references := q.index[key]
	for i, r := range references {
		if r.entry.queue == q && r.entry.order == r.order {
			if i > 0 {
				q.index[key] = references[i:]
			}
			return r.entry
		}
	}
	if references != nil {
		delete(q.index, key)
	}
	return nil
}

// Receives is a queue of patterns. It is empty when zero.
type Receives[T any] struct{ queue[T] }

// Find returns the oldest receive that accepts a message, or nil.
func (q *Receives[T]) Find(message Key) *T {
	if found, final := q.walk(message, false); final {
		return found
	}
	q.update(1)
	var oldest *Entry[T]
	for _, pattern := range message.patterns() {
		if e := q.first(pattern); e != nil && (oldest == nil || e.order < oldest.order) {
			oldest = e
		}
	}
	if oldest == nil {
		return nil
	}
	return oldest.owner
}

// Messages is a queue of messages. It is empty when zero.
type Messages[T any] struct{ queue[T] }

// Find returns the oldest message that a pattern accepts, or nil.
func (q *Messages[T]) Find(pattern Key) *T {
	if found, final := q.walk(pattern, true); final {
		return found
	}
	// The pattern that accepts everything has matched at the front.
	q.update(3)
	if e := q.first(pattern); e != nil {
		return e.owner
	}
	return nil
}
