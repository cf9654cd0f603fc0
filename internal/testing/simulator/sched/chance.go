package sched

import (
	"cmp"
	"encoding/base32"
	"iter"
	"maps"
	"math"
	"slices"
)

// N is rand.N.
func N[Int ~int | ~int64 | ~uint64](n Int) Int { return Int(world.random.Uint64N(uint64(n))) }

// Float64 is rand.Float64.
func Float64() float64 { return world.random.Float64() }

// Perm is rand.Perm.
func Perm(n int) []int { return world.random.Perm(n) }

// Shuffle is rand.Shuffle.
func Shuffle(n int, swap func(i, j int)) { world.random.Shuffle(n, swap) }

// Read is crypto/rand's.
func Read(b []byte) (int, error) {
	for i := range b {
		b[i] = byte(world.random.Uint32())
	}
	return len(b), nil
}

// Text is crypto/rand's.
func Text() string {
	var b [15]byte
	_, _ = Read(b[:]) // never fails
	return base32.StdEncoding.EncodeToString(b[:])
}

// OneIn is true once in n calls.
func OneIn(n int) bool { return N(n) == 0 }

// Between returns a number in which each order of magnitude is equally likely. least is positive.
func Between[Int ~int | ~int64](least, most Int) Int {
	return min(most, Int(float64(least)*math.Pow(float64(most+1)/float64(least), Float64())))
}

// Pick returns one of the choices.
func Pick[T any](choices ...T) T { return choices[N(len(choices))] }

// The order of a map is chance too. Its keys are put in a fixed order, and then shuffled.

// Ordered is the range over a map whose keys have an order.
func Ordered[M ~map[K]V, K cmp.Ordered, V any](m M) iter.Seq2[K, V] {
	return shuffled(m, cmp.Compare[K])
}

// Unordered is the range over any other map. Its keys have gone through Key.
func Unordered[M ~map[K]V, K comparable, V any](m M) iter.Seq2[K, V] {
	return shuffled(m, func(a, b K) int {
		if world.serials[a] == 0 || world.serials[b] == 0 {
			panic("a map has a key that was not stored by an assignment")
		}
		return cmp.Compare(world.serials[a], world.serials[b])
	})
}

// Key gives a key its place in the order, since an address differs from run to run.
func Key[K comparable](key K) K {
	if world != nil && world.serials[key] == 0 {
		world.serials[key] = len(world.serials) + 1
	}
	return key
}

// Keys is maps.Keys.
func Keys[M ~map[K]V, K cmp.Ordered, V any](m M) iter.Seq[K] {
	return func(yield func(K) bool) { Ordered(m)(func(key K, _ V) bool { return yield(key) }) }
}

func shuffled[M ~map[K]V, K comparable, V any](m M, compare func(a, b K) int) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		keys := slices.AppendSeq(make([]K, 0, len(m)), maps.Keys(m))
		slices.SortFunc(keys, compare)
		if world != nil {
			world.random.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
		}
		for _, key := range keys {
			if value, ok := m[key]; ok && !yield(key, value) {
				return
			}
		}
	}
}
