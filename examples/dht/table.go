package main

import (
	"context"
	"errors"
	"hash/fnv"

	"github.com/muster-ft/muster/ft"
)

// A slot is one entry of the table. It is written by a single Put, so a death cannot tear it.
type slot struct {
	Word  [24]byte
	Count int64
}

const (
	bucketSlots = 16
	copies      = 2
)

var (
	errFull = errors.New("a bucket is full: raise -buckets")
	errLost = errors.New("every rank that held the word has died")
)

// A table maps words to counts. Each word lives in one bucket, on two neighbouring ranks. No rank
// does anything to serve the others: they reach its buckets through the window.
type table struct {
	window         *ft.Window
	ranks, buckets int
}

func newTable(ctx context.Context, c *ft.Comm, buckets int) (*table, error) {
	window, err := c.NewWindow(ctx, ft.Slice(make([]slot, buckets*bucketSlots)))
	return &table{window, c.Size(), buckets}, err
}

// visit locks the word's bucket on each of its live homes in turn, and shows act the word's slot.
// It stores the slot if the lock is exclusive, and else stops at the first home.
func (t *table) visit(ctx context.Context, word string, mode ft.LockMode, act func(*slot)) error {
	var key slot
	copy(key.Word[:], word)
	hash := fnv.New32a()
	hash.Write(key.Word[:])
	first, bucket := int(hash.Sum32())%t.ranks, int(hash.Sum32())/t.ranks%t.buckets

	result := errLost
	for i := range min(copies, t.ranks) {
		switch err := t.visitHome(ctx, (first+i)%t.ranks, bucket*bucketSlots, key, mode, act); {
		case errors.Is(err, ft.ErrProcFailed):
		case err != nil || mode == ft.Shared:
			return err
		default:
			result = nil
		}
	}
	return result
}

func (t *table) visitHome(ctx context.Context, home, offset int, key slot, mode ft.LockMode, act func(*slot)) (err error) {
	if err = t.window.Lock(ctx, home, mode); errors.Is(err, ft.ErrOwnerDied) {
		// Its one write has either happened or not, so there is nothing to put right.
		err = t.window.Repair(ctx, home)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.window.Unlock(ctx, home)) }()

	bucket := make([]slot, bucketSlots)
	if err := errors.Join(t.window.Get(ft.Slice(bucket), home, offset), t.window.Flush(ctx, home)); err != nil {
		return err
	}
	for i, entry := range bucket {
		if entry.Count != 0 && entry.Word != key.Word {
			continue
		}
		entry.Word = key.Word
		if act(&entry); mode == ft.Shared {
			return nil
		}
		return t.window.Put(ft.Value(&entry), home, offset+i)
	}
	if mode == ft.Shared {
		return nil
	}
	return errFull
}

// store sets a word's count, which is not zero.
func (t *table) store(ctx context.Context, word string, count int64) error {
	return t.visit(ctx, word, ft.Exclusive, func(s *slot) { s.Count = count })
}

// load returns a word's count, or zero.
func (t *table) load(ctx context.Context, word string) (count int64, err error) {
	err = t.visit(ctx, word, ft.Shared, func(s *slot) { count = s.Count })
	return count, err
}
