//go:build cgo && linux

package main

// A table names Go values to C, which may hold no pointer to them. No value is numbered 0.
type table[T any] struct {
	values []T
	unused []int32
}

func (t *table[T]) add(value T) int32 {
	if last := len(t.unused) - 1; last >= 0 {
		id := t.unused[last]
		t.unused, t.values[id-1] = t.unused[:last], value
		return id
	}
	t.values = append(t.values, value)
	return int32(len(t.values))
}

// at is valid until the next add, and so only while the lock is held.
func (t *table[T]) at(id int32) *T { return &t.values[id-1] }

func (t *table[T]) remove(id int32) (value T) {
	value, t.values[id-1] = t.values[id-1], value
	t.release(id)
	return value
}

// release is remove for a value that keeps nothing alive.
func (t *table[T]) release(id int32) { t.unused = append(t.unused, id) }
